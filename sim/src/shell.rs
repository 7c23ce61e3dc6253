//! What an entry point and a command come to, once any shell among them has read its script.
//!
//! It knows quotes, escapes, comments, variables, positional parameters and the operators between
//! commands. Anything else, such as a redirection or a substitution, stays a word.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

const SHELLS: [&str; 6] = ["sh", "bash", "ash", "dash", "ksh", "zsh"];
/// Programs that only run the rest of their words.
const WRAPPERS: [&str; 5] = ["exec", "env", "tini", "dumb-init", "docker-init"];

type Variables = BTreeMap<String, String>;

/// One program of those that a container runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// What joins it to the one before, such as `&&` or `;`. The first has none.
    pub operator: Option<String>,
    /// The program and its arguments.
    pub words: Vec<String>,
}

pub fn commands(entry_point: &[String], command: &[String], variables: &Variables) -> Vec<Command> {
    // An init or a signal relay takes options up to `--`, and runs the rest.
    let options = entry_point.iter().take_while(|word| !is_one_of(word, &SHELLS));
    let wrapper = options.into_iter().position(|word| word == "--").map_or(0, |at| at + 1);
    run(&[&entry_point[wrapper..], command].concat(), variables)
}

fn is_one_of(path: &str, names: &[&str]) -> bool {
    path.rsplit('/').next().is_some_and(|name| names.contains(&name))
}

fn run(words: &[String], variables: &Variables) -> Vec<Command> {
    match words {
        [first, rest @ ..] if is_one_of(first, &WRAPPERS) && !rest.is_empty() => {
            run(rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest), variables)
        }
        [first, rest @ ..] if is_one_of(first, &SHELLS) && script_in(rest).is_some() => {
            let (script, parameters) = script_in(rest).expect("the guard found it");
            let reader = Reader { variables, parameters, commands: vec![], word: None };
            let expand = |Command { operator, words }| {
                let mut inner = run(&words, variables);
                if let Some(first) = inner.first_mut() {
                    first.operator = operator;
                }
                inner
            };
            reader.read(script).into_iter().flat_map(expand).collect()
        }
        [] => Vec::new(),
        _ => vec![Command { operator: None, words: words.to_vec() }],
    }
}

/// Given `-c`, a shell's first word that is no option is its script, and the others are `$0`, `$1`
/// and so on.
fn script_in(arguments: &[String]) -> Option<(&String, &[String])> {
    let (mut rest, mut has_script) = (arguments, false);
    while let Some(option) = rest.first().filter(|word| word.starts_with(['-', '+'])) {
        let is_short = !option.starts_with("--");
        has_script |= is_short && option.contains('c');
        // `-o` takes the name of a setting, such as `pipefail`.
        rest = rest.get(1 + usize::from(is_short && option.contains('o'))..)?;
    }
    rest.split_first().filter(|_| has_script)
}

struct Reader<'a> {
    variables: &'a Variables,
    parameters: &'a [String],
    commands: Vec<Command>,
    /// The word being read. Quotes begin one even if they hold nothing.
    word: Option<String>,
}

impl Reader<'_> {
    fn read(mut self, script: &str) -> Vec<Command> {
        self.commands.push(Command::default());
        let mut text = script.chars().peekable();
        while let Some(c) = text.next() {
            match c {
                ' ' | '\t' => self.end_word(),
                '#' if self.word.is_none() => while text.next_if(|c| *c != '\n').is_some() {},
                '\'' => self.word().extend(text.by_ref().take_while(|c| *c != '\'')),
                '"' => self.read_quoted(&mut text),
                '\\' => match text.next() {
                    Some('\n') | None => {}
                    Some(escaped) => self.word().push(escaped),
                },
                '$' => self.read_variable(&mut text, false),
                '&' if self.word.as_ref().is_some_and(|word| word.ends_with(['>', '<'])) => {
                    self.word().push(c);
                }
                ';' | '\n' => self.end_command(";".to_owned()),
                '&' | '|' => {
                    self.end_command([Some(c), text.next_if_eq(&c)].iter().flatten().collect());
                }
                _ => self.word().push(c),
            }
        }
        self.end_word();
        self.commands
    }

    fn read_quoted(&mut self, text: &mut Peekable<Chars>) {
        // `"$@"` with no parameters is no word at all, where `""` is an empty one.
        if text.peek() == Some(&'"') {
            self.word();
        }
        while let Some(c) = text.next().filter(|c| *c != '"') {
            match c {
                '$' => self.read_variable(text, true),
                '\\' => self.word().push(text.next_if(|c| "$`\"\\".contains(*c)).unwrap_or(c)),
                _ => self.word().push(c),
            }
        }
    }

    fn read_variable(&mut self, text: &mut Peekable<Chars>, quoted: bool) {
        let name: String = if text.next_if_eq(&'{').is_some() {
            text.by_ref().take_while(|c| *c != '}').collect()
        } else if let Some(special) = text.next_if(|c| c.is_ascii_digit() || "@*".contains(*c)) {
            special.into()
        } else {
            std::iter::from_fn(|| text.next_if(|c| c.is_ascii_alphanumeric() || *c == '_'))
                .collect()
        };
        let arguments = self.parameters.get(1..).unwrap_or_default();
        let values = match (name.as_str(), name.parse::<usize>()) {
            ("", _) => vec!["$".to_owned()],
            ("@", _) => arguments.to_vec(),
            ("*", _) => vec![arguments.join(" ")],
            (_, Ok(position)) => vec![self.parameters.get(position).cloned().unwrap_or_default()],
            _ => vec![self.variables.get(&name).cloned().unwrap_or_default()],
        };
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.end_word();
            }
            if quoted {
                self.word().push_str(value);
                continue;
            }
            for c in value.chars() {
                if c.is_ascii_whitespace() { self.end_word() } else { self.word().push(c) }
            }
        }
    }

    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        if let Some(command) = self.commands.last_mut() {
            command.words.extend(self.word.take());
        }
    }

    /// A blank line, or a line break after `&&`, leaves the operator before it in force.
    fn end_command(&mut self, operator: String) {
        self.end_word();
        if self.commands.last().is_some_and(|command| !command.words.is_empty()) {
            self.commands.push(Command { operator: Some(operator), words: Vec::new() });
        }
    }
}
