//! The cluster query language, in which filters and `memberOf` constraints are written.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/cluster-query-language.html>
//!
//! Of Java's patterns only `.`, `*` and `\` are understood. Others are refused, not misread.

use std::cmp::Ordering;
use std::iter::Peekable;

use crate::error::ApiError;

#[derive(Clone)]
pub enum Query {
    Test(Subject, Test),
    Not(Box<Query>),
    Parenthesised(Box<Query>),
    All(Vec<Query>),
    Any(Vec<Query>),
}

#[derive(Clone)]
pub enum Subject {
    Attribute(String),
    Ec2InstanceId,
    AgentConnected,
    AgentVersion,
    RegisteredAt,
    RunningTasksCount,
    TaskGroup,
}

#[derive(Clone)]
pub enum Test {
    Exists,
    OneOf(Vec<String>),
    Compare(fn(Ordering) -> bool, String),
    Pattern(String),
}

impl Query {
    pub fn parse(expression: &str) -> Result<Self, ApiError> {
        let mut parser = Parser(words(expression).into_iter().peekable());
        let query = parser.any().filter(|_| parser.0.next().is_none());
        query.ok_or_else(|| {
            ApiError::invalid(format!("Could not parse the expression: {expression}"))
        })
    }

    /// Whether it is one test with parentheses that group nothing. Those of `not(…)` are its own.
    pub fn has_lone_parentheses(&self) -> bool {
        self.parentheses_around_one_test().is_some_and(|count| count > 0)
    }

    /// `None` for a compound expression.
    fn parentheses_around_one_test(&self) -> Option<usize> {
        match self {
            Self::Test(..) => Some(0),
            Self::Not(query) => Some(query.parentheses_around_one_test()?.saturating_sub(1)),
            Self::Parenthesised(query) => Some(query.parentheses_around_one_test()? + 1),
            Self::All(queries) | Self::Any(queries) => match &queries[..] {
                [only] => only.parentheses_around_one_test(),
                _ => None,
            },
        }
    }

    /// `host` gives the values that one host has for a subject.
    pub fn matches(&self, host: &impl Fn(&Subject) -> Vec<String>) -> bool {
        match self {
            Self::Test(subject, test) => host(subject).iter().any(|value| test.passes(value)),
            Self::Not(query) => !query.matches(host),
            Self::Parenthesised(query) => query.matches(host),
            Self::All(queries) => queries.iter().all(|query| query.matches(host)),
            Self::Any(queries) => queries.iter().any(|query| query.matches(host)),
        }
    }
}

impl Subject {
    fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "ec2InstanceId" => Self::Ec2InstanceId,
            "agentConnected" => Self::AgentConnected,
            "agentVersion" => Self::AgentVersion,
            "registeredAt" => Self::RegisteredAt,
            "runningTasksCount" => Self::RunningTasksCount,
            "task:group" => Self::TaskGroup,
            _ => Self::Attribute(
                word.strip_prefix("attribute:").filter(|name| !name.is_empty())?.to_owned(),
            ),
        })
    }
}

impl Test {
    fn passes(&self, value: &str) -> bool {
        match self {
            Self::Exists => true,
            Self::OneOf(choices) => choices.iter().any(|choice| choice == value),
            Self::Compare(accepts, other) => accepts(compare(value, other)),
            Self::Pattern(pattern) => fits(pattern.as_bytes(), value.as_bytes()),
        }
    }
}

/// Numbers and dotted versions by value, anything else as text.
fn compare(left: &str, right: &str) -> Ordering {
    let numbers =
        |text: &str| text.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>();
    numbers(left)
        .zip(numbers(right))
        .map_or_else(|| left.cmp(right), |(left, right)| left.cmp(&right))
}

fn fits(pattern: &[u8], text: &[u8]) -> bool {
    let (wanted, rest) = match pattern {
        [] => return text.is_empty(),
        [b'.', rest @ ..] => (None, rest),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Some(byte), rest),
    };
    let first_fits = text.first().is_some_and(|byte| wanted.is_none_or(|wanted| wanted == byte));
    match rest {
        [b'*', after @ ..] => fits(after, text) || (first_fits && fits(pattern, &text[1..])),
        _ => first_fits && fits(rest, &text[1..]),
    }
}

fn is_bracket(c: char) -> bool {
    "()[],".contains(c)
}

fn is_symbol(c: char) -> bool {
    "=!<>~&|".contains(c)
}

/// Splits an expression into brackets, operators, quoted text and bare words.
fn words(expression: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = expression.trim_start();
    while let Some(first) = rest.chars().next() {
        let end = match first {
            '\'' | '"' => rest[1..].find(first).map(|end| end + 2),
            _ if is_bracket(first) => Some(1),
            _ if is_symbol(first) => rest.find(|c| !is_symbol(c)),
            _ => rest.find(|c: char| c.is_whitespace() || is_bracket(c) || is_symbol(c)),
        };
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// Recursive descent, loosest binding first. `None` is a syntax error.
struct Parser<'a>(Peekable<std::vec::IntoIter<&'a str>>);

impl Parser<'_> {
    fn eat(&mut self, spellings: &[&str]) -> bool {
        self.0.next_if(|word| spellings.contains(word)).is_some()
    }

    fn separated<T>(
        &mut self,
        separators: &[&str],
        item: fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separators) {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn any(&mut self) -> Option<Query> {
        self.separated(&["or", "||"], Self::all).map(Query::Any)
    }

    fn all(&mut self) -> Option<Query> {
        self.separated(&["and", "&&"], Self::term).map(Query::All)
    }

    fn term(&mut self) -> Option<Query> {
        if self.eat(&["not", "!"]) {
            return Some(Query::Not(Box::new(self.term()?)));
        }
        if self.eat(&["("]) {
            let inner = self.any().filter(|_| self.eat(&[")"]))?;
            return Some(Query::Parenthesised(Box::new(inner)));
        }
        let subject = Subject::parse(self.0.next()?)?;
        let bang = self.eat(&["!"]);
        let operator = self.0.next()?;
        let query = Query::Test(subject, self.test(operator)?);
        let negated = bang || operator.starts_with('!') || operator.starts_with("not_");
        Some(if negated { Query::Not(Box::new(query)) } else { query })
    }

    fn test(&mut self, operator: &str) -> Option<Test> {
        Some(match operator {
            "exists" | "not_exists" => Test::Exists,
            "==" | "equals" | "!=" | "not_equals" => Test::OneOf(vec![self.value()?]),
            "in" | "not_in" if self.eat(&["["]) => {
                Test::OneOf(self.separated(&[","], Self::value).filter(|_| self.eat(&["]"]))?)
            }
            ">" | "greater_than" => Test::Compare(Ordering::is_gt, self.value()?),
            ">=" | "greater_than_equal" => Test::Compare(Ordering::is_ge, self.value()?),
            "<" | "less_than" => Test::Compare(Ordering::is_lt, self.value()?),
            "<=" | "less_than_equal" => Test::Compare(Ordering::is_le, self.value()?),
            "=~" | "matches" | "!~" | "not_matches" => Test::Pattern(
                self.value().filter(|pattern| !pattern.contains(|c| "+?^$|{([".contains(c)))?,
            ),
            _ => return None,
        })
    }

    fn value(&mut self) -> Option<String> {
        let word = self.0.next()?;
        let text = match word.chars().next()? {
            quote @ ('\'' | '"') => word[1..].strip_suffix(quote)?,
            first if is_bracket(first) || is_symbol(first) => return None,
            _ => word,
        };
        Some(text.to_owned())
    }
}
