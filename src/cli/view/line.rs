//! A line of output. All text passes through here, and so none of it can move a cursor or
//! command a CI runner.

use console::{Style, measure_text_width, truncate_str};

use super::ci_commands::escape_commands;
use crate::model::printable;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// Prose with less room than this beside its line's head goes below it.
const NARROWEST: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Quiet,
    Good,
    Bad,
    Wary,
    Busy,
}

/// What a line is rendered for.
#[derive(Clone, Copy, Default)]
pub struct Canvas {
    /// A terminal's columns. Anywhere else, lines are left whole.
    pub width: Option<usize>,
    pub colour: bool,
    pub frame: usize,
}

#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Line {
    head: Vec<Part>,
    /// It follows the head, and wraps under its own start.
    prose: String,
    /// If set, the prose is cut in place of wrapping: to fit the terminal, and this many columns.
    cut_at: Option<usize>,
}

#[derive(Clone, Debug)]
enum Part {
    Text(Tone, String),
    Spinner,
}

impl Line {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn plain(self, text: impl AsRef<str>) -> Self {
        self.toned(Tone::Plain, text)
    }

    pub fn toned(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        self.head.push(Part::Text(tone, printable(text.as_ref())));
        self
    }

    /// A column `width` wide, and the gap after it.
    pub fn cell(self, tone: Tone, text: &str, width: usize) -> Self {
        self.toned(tone, text).plain(" ".repeat(width.saturating_sub(widest([text])) + 2))
    }

    pub fn spinner(mut self) -> Self {
        self.head.push(Part::Spinner);
        self
    }

    pub fn prose(self, text: impl AsRef<str>) -> Self {
        Self { prose: printable(text.as_ref()), ..self }
    }

    pub fn cut_at(self, columns: usize) -> Self {
        Self { cut_at: Some(columns), ..self }
    }

    pub fn render(&self, canvas: Canvas) -> String {
        escape_commands(&self.lay_out(canvas))
    }

    fn lay_out(&self, canvas: Canvas) -> String {
        let parts = self.head.iter().map(|part| match part {
            Part::Text(tone, text) => paint(*tone, text, canvas),
            // Only a terminal can redraw it.
            Part::Spinner if canvas.width.is_none() => "…".into(),
            Part::Spinner => paint(Tone::Busy, SPINNER[canvas.frame % SPINNER.len()], canvas),
        });
        let head: String = parts.collect();
        let taken = measure_text_width(&head);
        // The last column is left free, since some terminals wrap on reaching it.
        let width = canvas.width.map(|width| width.saturating_sub(1));
        if let Some(most) = self.cut_at {
            let room = width.map_or(most, |width| width.min(most)).saturating_sub(taken);
            let line = head + &truncate_str(&self.prose.replace('\t', " "), room.max(1), "…");
            return line.trim_end().to_owned();
        }
        match width {
            Some(width)
                if !self.prose.is_empty() && taken + measure_text_width(&self.prose) > width =>
            {
                if width >= taken + NARROWEST || taken <= 8 {
                    head + &wrap(&self.prose, taken, width)
                } else {
                    format!("{}\n    {}", head.trim_end(), wrap(&self.prose, 4, width))
                }
            }
            _ => head + &self.prose,
        }
    }
}

/// The columns that the widest of `texts` takes.
pub fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    let widths = texts.into_iter().map(|text| measure_text_width(&printable(text.as_ref())));
    widths.max().unwrap_or(0)
}

fn paint(tone: Tone, text: &str, canvas: Canvas) -> String {
    let style = Style::new().force_styling(canvas.colour);
    let style = match tone {
        Tone::Plain => style,
        Tone::Strong => style.bold(),
        Tone::Quiet => style.dim(),
        Tone::Good => style.green(),
        Tone::Bad => style.red().bold(),
        Tone::Wary => style.yellow(),
        Tone::Busy => style.cyan(),
    };
    style.apply_to(text).to_string()
}

/// Words stay whole, so that an ARN can be copied.
fn wrap(prose: &str, indent: usize, width: usize) -> String {
    let options = textwrap::Options::new(width.saturating_sub(indent))
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(prose, options).join(&format!("\n{}", " ".repeat(indent)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_wraps_under_itself_on_a_terminal_and_nowhere_else() {
        let line =
            Line::new().plain("error: ").prose("step migrate exited with 1; web stays on web:1");
        let narrow = Canvas { width: Some(40), ..Canvas::default() };
        assert_eq!(
            line.render(narrow),
            "error: step migrate exited with 1; web\n       stays on web:1"
        );
        assert_eq!(line.render(Canvas::default()).lines().count(), 1);
    }

    #[test]
    fn no_part_of_a_line_carries_a_control_character() {
        let line = Line::new().cell(Tone::Bad, "\u{1b}[2J", 0).prose("\r\u{9b}\n");
        assert_eq!(line.render(Canvas::default()), "\\u{1b}[2J  \\r\\u{9b}\\n");
    }
}
