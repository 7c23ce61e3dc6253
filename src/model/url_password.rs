//! Finding the password in a URL, wherever that stands in a line of text.
//!
//! A URL parser would not do: programs print passwords unescaped, and those are the URLs that fail
//! to parse, and so end up in a log.

use std::ops::Range;

/// PHP writes the second in JSON.
const SCHEME_ENDS: [&str; 2] = ["://", r":\/\/"];

/// Where `text` has the password of a URL: after its user, or in a parameter as in JDBC.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for scheme_end in SCHEME_ENDS {
        let mut start = 0;
        for part in text.split(scheme_end) {
            let url = part.split(char::is_whitespace).next().filter(|_| start > 0);
            let spans =
                url.into_iter().flat_map(|it| after_user(it).into_iter().chain(in_parameters(it)));
            found.extend(spans.map(|span| start + span.start..start + span.end));
            start += part.len() + scheme_end.len();
        }
    }
    found.retain(|span| !span.is_empty());
    found
}

/// `url` has no scheme.
fn after_user(url: &str) -> Option<Range<usize>> {
    let (user, rest) = url.split_once(':')?;
    let after_digits = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < rest.len()
        && after_digits.starts_with(['/', '\\', '?', ';', ',', '"', '\'', ')', '>']);
    if is_port || user.contains(['/', '?', '[', '"', '\'']) {
        return None;
    }
    // The password may have an `@` of its own. The host follows the last one before the path.
    let first = rest.find('@').filter(|at| !rest[*at..].starts_with("@sha256:"))?;
    let host = rest[first..].split(['/', '?', '"', '\'']).next()?;
    let start = user.len() + 1;
    Some(start..start + first + host.rfind('@')?)
}

fn in_parameters(url: &str) -> impl Iterator<Item = Range<usize>> {
    const SEPARATORS: [char; 3] = ['?', '&', ';'];
    url.match_indices(SEPARATORS).filter_map(|(at, _)| {
        let (name, value) = url[at + 1..].split(SEPARATORS).next()?.split_once('=')?;
        let (start, name) = (at + name.len() + 2, name.to_ascii_lowercase());
        let length = value.find(['"', '\'']).unwrap_or(value.len());
        (name.ends_with("password") || name == "pwd").then_some(start..start + length)
    })
}

#[cfg(test)]
mod tests {
    use crate::model::Environment;

    #[test]
    fn a_password_is_hidden_however_the_url_is_written() {
        for (text, shown) in [
            ("no postgres://app:hunter2@db:5432/app.", "no postgres://app:***@db:5432/app."),
            ("redis://:pw@cache amqp://a:é@mq", "redis://:***@cache amqp://a:***@mq"),
            ("mysql://u:p@ss:1@db/a@b", "mysql://u:***@db/a@b"),
            ("mysql://u:ab/c+d#?=@db/app", "mysql://u:***@db/app"),
            ("pg://me@server:1234@db", "pg://me@server:***@db"),
            (r#"{"a":"pg:\/\/u:pw@db","b":"c@d"}"#, r#"{"a":"pg:\/\/u:***@db","b":"c@d"}"#),
            ("http://proxy/?to=pg://u:pw@db", "http://proxy/?to=pg://u:***@db"),
            ("jdbc:pg://db/a?user=u&password=pw&ssl=1", "jdbc:pg://db/a?user=u&password=***&ssl=1"),
            ("'sqlserver://db:1433;PWD=p@w'", "'sqlserver://db:1433;PWD=***'"),
        ] {
            assert_eq!(Environment::default().redact(text), shown);
        }
    }

    #[test]
    fn a_url_with_no_password_is_left_whole() {
        for text in [
            "https://host:8443/users/a@b.example",
            "ssh://git@host:22/repo and a:b@c",
            "http://[::1]:80/@me",
            r#"{"url":"http://host","to":"a@b"} {"url":"http://host:80","to":"a@b"}"#,
            "docker://nginx:1.27@sha256:00",
            "https://host/reset?password=",
        ] {
            assert_eq!(Environment::default().redact(text), text);
        }
    }

    #[test]
    fn a_variable_and_a_password_that_overlap_leave_neither_to_be_read() {
        let url = "postgres://u:hunter2@db/app?token=abc";
        for (value, shown) in [
            (url, "${V}"),
            ("hunter2", "postgres://u:${V}@db/app?token=abc"),
            ("postgres://u:hun", "${V}***@db/app?token=abc"),
        ] {
            assert_eq!(Environment::from_iter([("V", value)]).redact(url), shown);
        }
    }
}
