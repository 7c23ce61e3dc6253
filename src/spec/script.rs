//! Which of its parameters a shell script reads.
//!
//! A parameter counts only where the shell itself would expand it as the script's own. So one in
//! single quotes, a comment, a here-document or a function's body does not. What this reader does
//! not understand ends the reading, so a doubt can only hide a parameter.

use std::iter::Peekable;
use std::str::Chars;

/// Deeper than any script that a person writes.
const MAX_DEPTH: usize = 32;
/// The words after which a command may still begin.
const KEYWORDS: [&str; 8] = ["!", "if", "then", "elif", "else", "while", "until", "do"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// `$0`.
    pub name: bool,
    /// `$@` or `$*`. A script that ends by sourcing a file leaves them to that file.
    pub all: bool,
    /// The highest of `$1`, `$2` and so on, or else 0.
    pub highest: usize,
}

impl Parameters {
    pub fn read_by(script: &str) -> Self {
        let mut reader = Reader {
            rest: script.chars().peekable(),
            found: Self::default(),
            depth: 0,
            has_counted: false,
            are_replaced: false,
            ends_by_sourcing: false,
            documents: Vec::new(),
        };
        let is_understood = reader.commands(None, true).is_some();
        reader.found.all |= is_understood && reader.ends_by_sourcing;
        reader.found
    }
}

/// Its methods give `None` to end the reading. Their `own` is false in a function's body, whose
/// parameters are the function's.
struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    found: Parameters,
    depth: usize,
    /// Whether it has read `$#`, as a script does before it sets default arguments.
    has_counted: bool,
    /// Whether `set` has put other words in the place of the arguments.
    are_replaced: bool,
    ends_by_sourcing: bool,
    /// The lines that end the here-documents which follow this line.
    documents: Vec<String>,
}

impl Reader<'_> {
    /// Reads as far as `closer`, or else to the end.
    fn commands(&mut self, closer: Option<char>, own: bool) -> Option<()> {
        self.depth += 1;
        let (mut words, mut cases, mut is_body_next) = (Vec::new(), 0_usize, false);
        while self.depth <= MAX_DEPTH {
            self.skip_blanks();
            let next = self.rest.peek().copied();
            // In a `case`, a parenthesis ends a pattern.
            let is_closer = next == closer && cases == 0 && (next != Some('}') || words.is_empty());
            if is_closer {
                self.rest.next();
                self.end_command(&mut words, own);
                self.depth -= 1;
                return Some(());
            }
            match next? {
                '#' => while self.rest.next_if(|c| *c != '\n').is_some() {},
                ';' | '&' | '|' | ')' | '\n' => {
                    self.end_command(&mut words, own);
                    if self.rest.next() == Some('\n') {
                        self.skip_documents();
                    }
                }
                '(' => {
                    self.rest.next();
                    self.skip_blanks();
                    if self.takes(')') {
                        (words, is_body_next) = (Vec::new(), true);
                    } else {
                        self.commands(Some(')'), own && !is_body_next)?;
                        is_body_next = false;
                    }
                }
                '<' | '>' => self.redirection()?,
                _ => match self.word(closer, own && !is_body_next)? {
                    word if !words.is_empty() => words.push(word),
                    word if word == "{" => {
                        self.commands(Some('}'), own && !is_body_next)?;
                        is_body_next = false;
                    }
                    _ if is_body_next => return None,
                    word if word == "function" => {
                        self.skip_blanks();
                        self.word(closer, false)?;
                        is_body_next = true;
                    }
                    word if word.is_empty() || KEYWORDS.contains(&word.as_str()) => {}
                    word => {
                        cases += usize::from(word == "case");
                        cases = cases.saturating_sub(usize::from(word == "esac"));
                        words.push(word);
                    }
                },
            }
        }
        None
    }

    fn end_command(&mut self, words: &mut Vec<String>, own: bool) {
        let words = std::mem::take(words);
        let Some(program) = words.first().filter(|_| own) else { return };
        // `-o` takes the name of a setting, such as `pipefail`.
        let is_operand = |pair: &[String]| {
            let is_option = |word: &String| word.starts_with(['-', '+']) && word != "--";
            !(is_option(&pair[1]) || (is_option(&pair[0]) && pair[0].ends_with('o')))
        };
        self.are_replaced |=
            program == "set" && !self.has_counted && words.windows(2).any(is_operand);
        self.ends_by_sourcing = !self.are_replaced && (program == "." || program == "source");
    }

    /// Gives the word without its quotes, and with a `$` for each expansion.
    fn word(&mut self, closer: Option<char>, own: bool) -> Option<String> {
        let (mut word, mut is_quoted) = (String::new(), false);
        let ends_word = |c: char| " \t\n;&|()<>".contains(c) || (c == '`' && closer == Some(c));
        while let Some(c) = self.rest.next_if(|c| is_quoted || !ends_word(*c)) {
            match c {
                '"' => is_quoted = !is_quoted,
                '\\' => word.extend(self.rest.next().filter(|c| *c != '\n')),
                '\'' if !is_quoted => word.extend(self.rest.by_ref().take_while(|c| *c != '\'')),
                '`' => {
                    self.commands(Some('`'), own)?;
                    word.push('$');
                }
                '$' => {
                    self.expansion(is_quoted, own)?;
                    word.push('$');
                }
                _ => word.push(c),
            }
        }
        Some(word)
    }

    /// Reads the start of what follows a `$`. The rest is part of the word.
    fn expansion(&mut self, is_quoted: bool, own: bool) -> Option<()> {
        if self.takes('(') {
            return self.commands(Some(')'), own);
        }
        if !is_quoted && self.takes('\'') {
            loop {
                match self.rest.next()? {
                    '\'' => return Some(()),
                    '\\' => _ = self.rest.next(),
                    _ => {}
                }
            }
        }
        let most_digits = if self.takes('{') { 4 } else { 1 };
        let digits = std::iter::from_fn(|| self.rest.next_if(char::is_ascii_digit));
        let number = digits.take(most_digits).collect::<String>().parse::<usize>().ok();
        let special = number.is_none().then(|| self.rest.next_if(|c| "@*#$".contains(*c)));
        let is_argument = own && !self.are_replaced;
        match (number, special.flatten()) {
            (Some(0), _) => self.found.name |= own,
            (Some(number), _) if is_argument => self.found.highest = self.found.highest.max(number),
            (_, Some('@' | '*')) => self.found.all |= is_argument,
            (_, Some('#')) => self.has_counted |= own,
            _ => {}
        }
        Some(())
    }

    fn redirection(&mut self) -> Option<()> {
        let is_document = self.rest.next() == Some('<') && self.takes('<') && !self.takes('<');
        if is_document {
            self.takes('-');
            self.skip_blanks();
            let end = self.word(None, false)?;
            self.documents.push(end);
        } else {
            self.takes('&');
        }
        Some(())
    }

    fn skip_documents(&mut self) {
        for end in std::mem::take(&mut self.documents) {
            while self.rest.peek().is_some() {
                let line: String = self.rest.by_ref().take_while(|c| *c != '\n').collect();
                if line.trim_start_matches('\t') == end {
                    break;
                }
            }
        }
    }

    fn skip_blanks(&mut self) {
        while self.takes(' ') || self.takes('\t') {}
    }

    fn takes(&mut self, c: char) -> bool {
        self.rest.next_if_eq(&c).is_some()
    }
}
