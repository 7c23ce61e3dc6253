//! The signal that a spec asks for at a stop, and the one that an image has ECS send.

use super::choose;
use crate::model::quoted;

/// Those that `gatepost-relay` can send.
const CHOICES: [&str; 11] =
    ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH", "ABRT", "ALRM", "PWR", "KILL"];
/// Linux's, from 1 on. They are the same on both of ECS's processors:
/// <https://man7.org/linux/man-pages/man7/signal.7.html>
const BY_NUMBER: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];
const FIRST_REAL_TIME: u8 = 34;
const LAST_REAL_TIME: u8 = 64;

/// `SIGQUIT`, `QUIT` and `quit` are one signal.
pub fn chosen(name: &str) -> Result<&'static str, String> {
    choose(&bare(name), &CHOICES)
}

/// The number of the signal that the relay must take for a stop, so that the program gets `wanted`.
/// ECS sends the image's `own`. There is none to name if that is SIGTERM, or is `wanted` already.
pub fn to_catch(own: Option<&str>, wanted: &str) -> Result<Option<u8>, String> {
    let Some(own) = own.filter(|own| !own.is_empty()) else { return Ok(None) };
    let is_one_of = |names: &[&str]| names.iter().any(|name| number(name) == number(own));
    if is_one_of(&["TERM", wanted]) {
        return Ok(None);
    }
    number(own).filter(|_| !is_one_of(&["KILL", "STOP", "CHLD"])).map(Some).ok_or_else(|| {
        format!(
            "cannot replace the image's own STOPSIGNAL {}, which the relay cannot catch; change \
             it in the image",
            quoted(own)
        )
    })
}

/// A Dockerfile may give a name, a number, or a form such as `SIGRTMIN+3`.
fn number(signal: &str) -> Option<u8> {
    let name = bare(signal);
    let offset = |rest: &str| if rest.is_empty() { Some(0) } else { rest.parse().ok() };
    let number = match (name.strip_prefix("RTMIN"), name.strip_prefix("RTMAX")) {
        (Some(rest), _) => FIRST_REAL_TIME.checked_add_signed(offset(rest)?),
        (_, Some(rest)) => LAST_REAL_TIME.checked_add_signed(offset(rest)?),
        _ => (1..).zip(BY_NUMBER).find(|it| it.1 == name).map(|it| it.0).or(name.parse().ok()),
    };
    number.filter(|number| matches!(*number, 1..=31 | FIRST_REAL_TIME..=LAST_REAL_TIME))
}

fn bare(name: &str) -> String {
    let name = name.to_uppercase();
    name.strip_prefix("SIG").unwrap_or(&name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_images_stop_signal_is_caught_however_it_is_written() {
        for (own, caught) in [
            ("SIGINT", Some(2)),
            ("winch", Some(28)),
            ("10", Some(10)),
            ("SIGRTMIN+3", Some(37)),
            ("RTMAX-1", Some(63)),
            ("SIGTERM", None),
            ("15", None),
            ("3", None),
            ("", None),
        ] {
            assert_eq!(to_catch(Some(own), "QUIT"), Ok(caught), "{own}");
        }
    }

    #[test]
    fn one_that_the_relay_cannot_catch_is_refused() {
        for own in ["SIGKILL", "9", "STOP", "CHLD", "0", "32", "RTMAX+1", "SIGNOPE"] {
            assert!(to_catch(Some(own), "QUIT").is_err(), "{own}");
        }
    }
}
