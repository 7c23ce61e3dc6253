//! The blanks that the console and `--generate-cli-skeleton` leave in a definition, which ECS
//! refuses. They are left out as AWS's own Action does it, in `cleanNullKeys` of
//! <https://github.com/aws-actions/amazon-ecs-deploy-task-definition/blob/master/index.js>.

use super::fields::Kind;
use crate::spec::Input;
use crate::spec::names::spells;

/// Whether a field with this value is left out. ECS itself describes definitions with `[]` and
/// `{}` in them, so those stay wherever it takes them.
pub fn is_left_out(kind: &Kind, input: &Input) -> bool {
    match (kind, input) {
        (_, Input::List(items)) if items.is_empty() => false,
        (Kind::Object(_, []) | Kind::Map, Input::Map(entries)) if entries.is_empty() => false,
        _ => is_blank(kind, input),
    }
}

pub fn is_blank(kind: &Kind, input: &Input) -> bool {
    match (kind, input) {
        (Kind::Object(fields, _), Input::Map(entries)) => entries.iter().all(|(key, value)| {
            // A key that is no field may be a slip, such as `{logDriver:awslogs}`.
            let field = fields.iter().find(|(name, _)| spells(key, name));
            field.is_some_and(|(_, kind)| is_blank(kind, value))
        }),
        (Kind::List(item), Input::List(items)) => items.iter().all(|it| is_blank(item, it)),
        (Kind::Arguments, Input::List(items)) => items.iter().all(is_empty_text),
        (Kind::Map, Input::Map(entries)) => entries.iter().all(|(_, it)| is_empty_text(it)),
        (Kind::Pairs(_), Input::List(items)) => items.iter().all(is_blank_pair),
        _ => input.is_absent(),
    }
}

/// A pair with a name stays, since a variable that is empty is not the same as none.
pub fn without_blank_pairs(input: &Input) -> Input {
    match input {
        Input::List(items) => {
            Input::List(items.iter().filter(|it| !is_blank_pair(it)).cloned().collect())
        }
        other => other.clone(),
    }
}

fn is_blank_pair(item: &Input) -> bool {
    let Input::Map(entries) = item else { return item.is_absent() };
    entries.iter().all(|(key, value)| {
        ["name", "key", "value"].iter().any(|name| spells(key, name)) && value.is_absent()
    })
}

fn is_empty_text(input: &Input) -> bool {
    input.exact_text() == Some("")
}
