//! The tables that the benchmarks print, as Markdown.

use crate::stack::Stack;

const MOST_READS_A_MINUTE: usize = 600;

#[derive(Default)]
pub struct Report {
    rows: Vec<Row>,
    /// Of all the stacks so far.
    most_reads_a_minute: Option<usize>,
    /// Printed after the rows.
    pub tables: Vec<String>,
}

struct Row {
    what: String,
    measured: String,
    target: String,
    holds: bool,
}

impl Report {
    pub fn row(&mut self, what: &str, measured: String, target: &str, holds: bool) {
        self.rows.push(Row { what: what.into(), measured, target: target.into(), holds });
    }

    /// A row in which gatepost must take `factor` times less than the baseline.
    pub fn against(&mut self, what: &str, [ours, theirs]: [f64; 2], unit: &str, factor: f64) {
        let ratio = theirs / ours;
        let measured =
            format!("{ours:.2} {unit} against {theirs:.0} {unit}: {ratio:.0} times less");
        self.row(what, measured, &format!("{factor} times less"), ratio >= factor);
    }

    /// A row for a call that must be made by the invocation that learns of a task's end.
    pub fn at_once(&mut self, what: &str, holds: bool) {
        let measured = if holds { "The same invocation" } else { "Another invocation" };
        self.row(what, measured.into(), "The same invocation", holds);
    }

    /// Every stack ends here, so that its reads count.
    pub fn retire(&mut self, stack: Stack) {
        assert_eq!(stack.local.queue.dead_letters(), [""; 0]);
        let reads = stack.meter.most_reads_a_minute();
        self.most_reads_a_minute = self.most_reads_a_minute.max(Some(reads));
        drop(stack);
    }

    pub fn print(mut self) {
        if let Some(reads) = self.most_reads_a_minute {
            self.row(
                "ECS task and host reads in the busiest minute of any row",
                reads.to_string(),
                &MOST_READS_A_MINUTE.to_string(),
                reads <= MOST_READS_A_MINUTE,
            );
        }
        println!("| What | Measured | Target | Holds |\n|---|---|---|---|");
        for Row { what, measured, target, holds } in &self.rows {
            println!("| {what} | {measured} | {target} | {} |", if *holds { "yes" } else { "NO" });
        }
        for table in self.tables {
            println!("\n{table}");
        }
    }
}
