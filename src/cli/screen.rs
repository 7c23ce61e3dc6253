//! Standard output and standard error: lines that stay, and on a terminal a live block below them.
//!
//! The block is drawn here and not by a progress crate such as `indicatif`. Each of its rows has to
//! go through [`Line::render`] on every frame, to stay text and to wrap under its own column, and a
//! failed write has to reach the exit code. That would leave the crate only the cursor to move.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use console::Term;
use serde_json::{Value, json};

use super::failure::{Failure, Hint, Outcome};
use super::view::{Canvas, Line, Tone, escape_json};
use crate::config::variable;

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Err,
}

impl Stream {
    fn term(self) -> Term {
        match self {
            Self::Out => Term::stdout(),
            Self::Err => Term::stderr(),
        }
    }

    fn canvas(self) -> Canvas {
        let term = self.term();
        let capable = term.is_term() && variable("TERM").is_none_or(|name| name != "dumb");
        Canvas {
            width: capable.then(|| term.size().1.into()),
            colour: capable && variable("NO_COLOR").is_none(),
            frame: 0,
        }
    }
}

pub struct Screen {
    wants_json: bool,
    /// Where progress and other text for people goes. With `--json`, that is standard error.
    people: Stream,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    block: Vec<Line>,
    /// How many rows of the block are on the terminal.
    drawn: usize,
    frame: usize,
    /// The first error in writing to standard output. It is reported only at the end, so that a
    /// closed pipe does not stop the command from following a release.
    broken: Option<io::Error>,
}

impl Screen {
    pub fn new(wants_json: bool) -> Self {
        let people = if wants_json { Stream::Err } else { Stream::Out };
        Self { wants_json, people, state: RefCell::default() }
    }

    pub fn wants_json(&self) -> bool {
        self.wants_json
    }

    /// Some CI systems give jobs a terminal, and keep every redrawing in the log.
    pub fn is_live(&self) -> bool {
        self.people.canvas().width.is_some() && variable("CI").is_none()
    }

    /// Whether standard output goes to a file or a program, and is not taken for JSON.
    pub fn takes_data(&self) -> bool {
        !self.wants_json && !io::stdout().is_terminal()
    }

    pub fn is_closed(&self) -> bool {
        self.state.borrow().broken.is_some()
    }

    pub fn say(&self, lines: impl IntoIterator<Item = Line>) {
        self.print(self.people, lines);
    }

    /// Says something on standard error, where it stays out of a pipe.
    pub fn aside(&self, lines: impl IntoIterator<Item = Line>) {
        self.print(Stream::Err, lines);
    }

    pub fn warn(&self, message: &str) {
        self.aside([super::view::warning(message)]);
    }

    /// The command's own question, which the user answers on the same line.
    pub fn prompt(&self, text: &str) {
        self.put(Stream::Err, text);
    }

    pub fn suggest(&self, hints: &[Hint]) {
        self.say(hints.iter().map(hint));
    }

    /// Prints `json` under `--json`, and `lines` otherwise.
    pub fn answer(&self, json: &Value, lines: impl IntoIterator<Item = Line>) {
        if self.wants_json { self.json(json) } else { self.say(lines) }
    }

    pub fn json(&self, value: &Value) {
        self.verbatim(&escape_json(&format!("{value:#}\n")));
    }

    /// Prints `text` without escaping it, so use it only for text that the command has made itself,
    /// or where the screen [takes data](Self::takes_data).
    pub fn verbatim(&self, text: &str) {
        self.put(Stream::Out, text);
    }

    /// Replaces the live block. Where there can be none, it does nothing.
    pub fn show(&self, block: Vec<Line>) {
        if self.is_live() {
            self.state.borrow_mut().block = block;
            self.put(self.people, "");
        }
    }

    pub async fn animate(&self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_millis(120)).await;
            if self.state.borrow().drawn > 0 {
                self.state.borrow_mut().frame += 1;
                self.put(self.people, "");
            }
        }
    }

    /// Prints the live block for the last time, and reports any failure to write. A pipe that its
    /// reader has closed, as `head` does, is not a failure.
    pub fn finish(&self) -> Outcome {
        let block = std::mem::take(&mut self.state.borrow_mut().block);
        self.say(block);
        match &self.state.borrow().broken {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::unknown(format!("the output could not be written: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn complain(&self, failure @ Failure { message, remark, hints, .. }: &Failure) {
        let message =
            remark.as_ref().map_or_else(|| message.clone(), |it| format!("{message}\n{it}"));
        if let (true, Some(code)) = (self.wants_json, failure.refusal()) {
            self.json(&json!({"errorType": code.error_type(), "errorMessage": message}));
        }
        let mut lines = message.lines();
        let first = Line::new().toned(Tone::Bad, "error: ").prose(lines.next().unwrap_or_default());
        let rest = lines.map(|line| Line::new().plain("  ").prose(line));
        self.aside([first].into_iter().chain(rest).chain(hints.iter().map(hint)));
    }

    fn print(&self, stream: Stream, lines: impl IntoIterator<Item = Line>) {
        let canvas = stream.canvas();
        let text: String = lines.into_iter().map(|line| line.render(canvas) + "\n").collect();
        self.put(stream, &text);
    }

    /// Writes `text` above the live block.
    fn put(&self, stream: Stream, text: &str) {
        let mut state = self.state.borrow_mut();
        let erase = match state.drawn {
            0 => String::new(),
            rows => format!("\r\u{1b}[{rows}A\u{1b}[J"),
        };
        let rows = self.rows(&state);
        state.drawn = rows.len();
        if text.is_empty() {
            // In one piece, so that the block does not flicker.
            return state.write(self.people, &(erase + &rows.concat()));
        }
        state.write(self.people, &erase);
        state.write(stream, text);
        state.write(self.people, &rows.concat());
    }

    /// The live block, cut to fit the terminal. It is erased by moving the cursor up, which would
    /// miss a row that had wrapped or scrolled away.
    fn rows(&self, state: &State) -> Vec<String> {
        if state.block.is_empty() {
            return Vec::new();
        }
        let (height, width) = self.people.term().size();
        let canvas = Canvas { frame: state.frame, ..self.people.canvas() };
        let text: Vec<String> = state.block.iter().map(|line| line.render(canvas)).collect();
        let fit = |row: &str| {
            let width = usize::from(width).saturating_sub(1).max(1);
            format!("{}\n", console::truncate_str(&row.replace('\t', " "), width, "…"))
        };
        let rows = text.iter().flat_map(|text| text.split('\n')).map(fit);
        rows.take(usize::from(height).saturating_sub(1)).collect()
    }
}

impl State {
    fn write(&mut self, stream: Stream, text: &str) {
        match stream {
            Stream::Out if self.broken.is_none() => {
                let mut out = io::stdout();
                self.broken = out.write_all(text.as_bytes()).and_then(|()| out.flush()).err();
            }
            Stream::Out => {}
            // There is nowhere to report that this failed.
            Stream::Err => drop(io::stderr().write_all(text.as_bytes())),
        }
    }
}

fn hint((purpose, command): &Hint) -> Line {
    Line::new().toned(Tone::Quiet, format!("  {purpose}: ")).plain(command)
}
