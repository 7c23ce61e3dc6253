//! A command in a spec, and what a container's entry point would make of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::script::Parameters;

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"];

/// A program and its arguments, as a list. Each item reaches the program as one argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-shape" = "command"))]
pub struct Command(pub Vec<String>);

impl Command {
    /// What ECS must be given for the whole of this command to run behind `entry_point`.
    pub fn behind(&self, entry_point: &[String]) -> Result<Vec<String>, String> {
        match script_of(entry_point) {
            // `sh -c python manage.py migrate` runs `python` alone, which exits with 0.
            // A first word that reads `$1` is a script already, and the rest are its arguments.
            Script::Awaited
                if self.0.len() > 1 && Parameters::read_by(&self.0[0]) == Parameters::default() =>
            {
                shlex::try_join(self.0.iter().map(String::as_str))
                    .map(|script| vec![script])
                    .map_err(|_| "holds a NUL character, which no shell can take".into())
            }
            Script::Given { script, words_after } => {
                self.check_read_by(script, words_after).map(|()| self.0.clone())
            }
            Script::Awaited | Script::None => Ok(self.0.clone()),
        }
    }

    /// The words after a script are its `$0`, `$1` and so on. The command's begin at `first`.
    fn check_read_by(&self, script: &str, first: usize) -> Result<(), String> {
        let read = Parameters::read_by(script);
        if !read.all && read.highest < first.max(1) {
            return Err(
                "would never run, since the container's entry point is a shell script that \
                        does not use its arguments; give another EntryPoint, such as [sh, -c]"
                    .into(),
            );
        }
        let is_filler = |word: &String| word == "--" || word == "_";
        if first == 0 && !read.name && !self.0.first().is_some_and(is_filler) {
            return Err("would lose its first word, since the container's entry point is a shell \
                        script that takes that word as $0; put -- before it, or give another \
                        EntryPoint, such as [sh, -c]"
                .into());
        }
        Ok(())
    }
}

/// What an entry point has for a shell's `-c` option.
enum Script<'a> {
    /// It has no such option.
    None,
    /// The script is to be the command's first word.
    Awaited,
    Given {
        script: &'a str,
        words_after: usize,
    },
}

/// The shell may follow a wrapper, as in `tini -- bash -eo pipefail -c`.
fn script_of(entry_point: &[String]) -> Script<'_> {
    let is_shell = |word: &str| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
    let mut words = entry_point.iter().skip_while(|word| !is_shell(word)).skip(1);
    let mut has_c = false;
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix(['-', '+']) else {
            let given = Script::Given { script: word, words_after: words.count() };
            return if has_c { given } else { Script::None };
        };
        if !letters.starts_with('-') {
            has_c |= letters.contains('c');
            // Each `o` takes the next word as the name of a setting.
            for _ in letters.matches(['o', 'O']) {
                words.next();
            }
        }
    }
    if has_c { Script::Awaited } else { Script::None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn behind(entry_point: &[&str], command: &[&str]) -> Result<Vec<String>, String> {
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
        Command(owned(command)).behind(&owned(entry_point))
    }

    #[test]
    fn a_real_shell_gives_each_word_to_the_program_unchanged() {
        let words = ["a b", "it's", "$HOME", "`id`", "", "*", "x;y", "é\n", "-n", "\\"];
        let command = [&["printf", "<%s>"], &words[..]].concat();
        let expected = format!("<{}>", words.join("><"));
        for entry_point in [
            &["sh", "-c"][..],
            &["/bin/sh", "-ec"],
            &["sh", "-c", "-e"],
            &["sh", "-c", "--"],
            &["env", "A=1", "bash", "--noprofile", "-euo", "pipefail", "-c"],
            &["sh", "-c", "exec \"$@\"", "--"],
            &["env"],
        ] {
            let mut shell = std::process::Command::new(entry_point[0]);
            shell.args(&entry_point[1..]).args(behind(entry_point, &command).unwrap());
            assert_eq!(shell.output().unwrap().stdout, expected.as_bytes(), "{entry_point:?}");
        }
    }

    #[test]
    fn one_word_is_the_script_itself() {
        assert_eq!(behind(&["sh", "-c"], &["migrate && seed"]).unwrap(), ["migrate && seed"]);
    }

    #[test]
    fn a_script_that_reads_its_arguments_keeps_them() {
        let command = ["migrate \"$1\"", "sh", "a b"];
        assert_eq!(behind(&["sh", "-c"], &command).unwrap(), command);
    }

    #[test]
    fn other_programs_options_are_not_a_shells() {
        for entry_point in [&["python", "-c"][..], &["sh", "/entry.sh", "-c"], &["sh"], &[]] {
            assert_eq!(behind(entry_point, &["a", "b"]).unwrap(), ["a", "b"]);
        }
    }

    #[test]
    fn a_script_that_would_ignore_the_command_is_refused() {
        let refusal = behind(&["sh", "-c", "exec serve --port $PORT"], &["migrate"]).unwrap_err();
        assert!(refusal.starts_with("would never run"), "{refusal}");
    }

    /// Whether the guard lets a command through, and whether a real shell then shows it.
    fn verdicts(script: &str, after: &[&str]) -> (bool, bool) {
        let (entry_point, command) = ([&["bash", "-c", script], after].concat(), ["echo", "MARK"]);
        let mut shell = std::process::Command::new("bash");
        shell.args(&entry_point[1..]).args(command).stdin(std::process::Stdio::null());
        let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        (behind(&entry_point, &command).is_ok(), printed.contains("MARK"))
    }

    #[test]
    fn a_parameter_that_the_shell_would_not_expand_as_an_argument_does_not_defeat_the_guard() {
        for script in [
            "IP=$(echo a b | awk '{print $1}'); echo serve",
            r#"echo "$(echo a b | awk '{print $2}')""#,
            r#"echo "`echo a b | awk '{print $2}'`""#,
            r#"echo a b | awk "{print \$2}""#,
            r"echo \$2 $'it\'s $2'",
            "echo serve # not $@",
            "echo $$2 $0 ${0} $# ${#} ${#2} ${#@}",
            r#"log() { echo "$@"; }; log serve"#,
            r#"log ( ) ( case a in a) : ;; esac; echo "$2" ); log serve"#,
            "function log {\n { :; }; echo } $2\n}\nlog serve",
            r#"log() if true; then echo "$@"; fi; log serve"#,
            "cat <<'END'\n$@\nEND\necho serve",
            r#"set -e -- echo serve; exec "$@""#,
            ". /dev/null; echo serve",
            r#"sh -c 'echo "$@"'"#,
        ] {
            assert_eq!(verdicts(script, &["sh"]), (false, false), "{script}");
        }
        assert_eq!(verdicts("echo serve --port $1", &["sh", "80"]), (false, false));
        assert!(behind(&["sh", "-c", &"$(".repeat(30_000), "sh"], &["migrate"]).is_err());
    }

    #[test]
    fn a_script_that_does_read_its_arguments_gets_the_command() {
        for script in [
            r#"IP=$(echo a b | awk '{print $1}'); exec "$@""#,
            r#"echo "it's"; exec ${@}"#,
            r#"echo "'$2'""#,
            "echo a#b ${X:-$2}",
            "# it's a comment\nexec $* 2>&1",
            r#"log() { echo "$1"; }; log serve; { "$@"; }"#,
            r#"set -euo pipefail; case a in a) echo "$(echo "${2}")";; esac"#,
            r#"if [ $# = 0 ]; then set -- serve; fi; exec "$@""#,
            r#"set -- env "$@"; exec "$@""#,
            "cat <<-END\n\tit's\n\tEND\nexec \"$@\"",
            r#"cd /; . <(echo '"$@"')"#,
        ] {
            assert_eq!(verdicts(script, &["sh"]), (true, true), "{script}");
        }
    }

    #[test]
    fn a_script_that_would_take_the_commands_first_word_as_its_name_is_refused() {
        assert_eq!(verdicts(r#"exec "$@""#, &[]), (false, false));
        assert_eq!(verdicts(r#"exec "$0" "$@""#, &[]), (true, true));
        assert!(behind(&["sh", "-c", r#"exec "$@""#], &["--", "migrate"]).is_ok());
    }
}
