//! What AWS's quotas leave room for in the stack's lists. `tests/stack/limits.rs` deploys the
//! largest stacks that pass.

use super::parameters::{CLUSTERS, FAMILIES, Parameters, RELAY, ROLES, list};

/// Of a function's 4,096 bytes of environment, what the template's other variables leave, before
/// the stack's name is taken off. <https://docs.aws.amazon.com/lambda/latest/dg/gettingstarted-limits.html>
const ENVIRONMENT_BYTES: usize = 3660;
/// The stack's name is in that many of those variables.
const NAMINGS: usize = 4;
/// The template's event patterns name up to this many clusters, and otherwise none.
const CLUSTERS_IN_A_PATTERN: usize = 12;
/// What the longest of those patterns leaves for them, of its 2,048 characters.
const PATTERN_BYTES: usize = 1700;
/// The template has these two limits too, but CloudFormation would tell only after the upload.
const MOST_PREFIXES: usize = 40;
const PREFIX_BYTES: usize = 1000;

pub fn check(stack: &str, wanted: &Parameters) -> Result<(), String> {
    let bytes = |key| wanted.get(key).map_or(0, String::len);
    let (prefixes, prefix_bytes) = (list(wanted, FAMILIES).len(), bytes(FAMILIES));
    if prefixes > MOST_PREFIXES || prefix_bytes > PREFIX_BYTES {
        return Err(format!(
            "{FAMILIES} has room for {MOST_PREFIXES} prefixes in {PREFIX_BYTES} bytes, and this is \
             {prefixes} in {prefix_bytes}\nCover several families with one shorter prefix."
        ));
    }
    let all: usize = [CLUSTERS, ROLES, FAMILIES, RELAY].map(bytes).iter().sum();
    let room = ENVIRONMENT_BYTES.saturating_sub(NAMINGS * stack.len());
    if all > room {
        return Err(format!(
            "the clusters, roles, family prefixes and relay image take {all} bytes, and a function \
             has room for {room}\nCover several roles with one that ends in *, as in --role \
             'app-*', or give some clusters to a second stack, with --stack."
        ));
    }
    if list(wanted, CLUSTERS).len() <= CLUSTERS_IN_A_PATTERN && bytes(CLUSTERS) > PATTERN_BYTES {
        return Err(format!(
            "the clusters' ARNs take {} bytes, and an event pattern has room for \
             {PATTERN_BYTES}\nGive some clusters to a second stack, with --stack.",
            bytes(CLUSTERS)
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_may_fill_its_room_and_no_more() {
        let items = |count: usize, bytes: usize| {
            format!("{}{}", "a,".repeat(count - 1), "a".repeat(bytes - 2 * (count - 1)))
        };
        for (stack, key, (count, bytes), fits) in [
            ("gatepost", CLUSTERS, (70, 3628), true),
            ("gatepost", CLUSTERS, (70, 3629), false),
            ("gatepost2", CLUSTERS, (70, 3628), false),
            ("gatepost", ROLES, (1, 3629), false),
            ("gatepost", RELAY, (1, 3629), false),
            ("gatepost", CLUSTERS, (12, 1700), true),
            ("gatepost", CLUSTERS, (12, 1701), false),
            ("gatepost", CLUSTERS, (13, 1701), true),
            ("gatepost", FAMILIES, (40, 1000), true),
            ("gatepost", FAMILIES, (41, 1000), false),
            ("gatepost", FAMILIES, (40, 1001), false),
        ] {
            let checked = check(stack, &[(key.into(), items(count, bytes))].into());
            assert_eq!(checked.is_ok(), fits, "{stack} {key} {count} {bytes}");
        }
    }
}
