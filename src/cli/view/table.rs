//! Rows in columns.
//!
//! A table crate would break a long word to fit its column, and an id or an ARN must stay whole so
//! that it can be copied. So the columns are padded here, and only the last one wraps.

use super::{Line, Tone, widest};

pub struct Row {
    pub cells: Vec<(Tone, String)>,
    pub last: String,
}

/// The last of `headings` is that of the column which wraps.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Row>) -> Vec<Line> {
    let Some((last, others)) = headings.split_last() else { return Vec::new() };
    let cells = others.iter().map(|heading| plain(heading)).collect();
    let rows: Vec<_> = [Row { cells, last: (*last).into() }].into_iter().chain(rows).collect();
    let width = |column: usize| widest(rows.iter().map(|row| &row.cells[column].1));
    let widths: Vec<_> = (0..others.len()).map(width).collect();
    let line = |row: &Row| {
        let mut line = Line::new();
        for (column, (tone, text)) in row.cells.iter().enumerate() {
            let ends_line = row.last.is_empty() && column + 1 == widths.len();
            line = if ends_line {
                line.toned(*tone, text)
            } else {
                line.cell(*tone, text, widths[column])
            };
        }
        line.prose(&row.last)
    };
    rows.iter().map(line).collect()
}

/// A cell with no colour. An empty one has a dash, so that a script can count the columns.
pub fn plain(text: &str) -> (Tone, String) {
    (Tone::Plain, if text.is_empty() { "-" } else { text }.into())
}
