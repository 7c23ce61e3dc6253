//! The stack's parameters, from those that it has and those that the user names.
//!
//! A cluster or a role that is named joins the others. Were it to replace them, adding `staging`
//! would leave `prod`'s hosts without their daemons.

use std::collections::BTreeMap;

use crate::model::{covers_role, name_in};

pub type Parameters = BTreeMap<String, String>;

pub const CLUSTERS: &str = "ClusterArns";
pub const ROLES: &str = "TaskRoleArns";
pub const FAMILIES: &str = "FamilyPrefixes";
pub const RELAY: &str = "RelayImage";
pub const ARCHITECTURE: &str = "Architecture";
pub const MONITORING: &str = "Monitoring";
/// `TaskRoleArns` may not be empty, so this stands in it until there is a role to pass.
pub const NO_ROLE: &str = "gatepost-no-role";

#[derive(Default)]
pub struct Named {
    pub clusters: Edit,
    pub roles: Edit,
    /// Each prefix ends in `*` here, so that it covers longer ones as a role does.
    pub families: Edit,
    pub others: Parameters,
}

/// A change to a list.
#[derive(Default)]
pub struct Edit {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

/// A value for each of the template's parameters. `no_role` is the ARN of [`NO_ROLE`].
pub fn wanted(
    defaults: &Parameters,
    current: &Parameters,
    named: &Named,
    no_role: &str,
) -> Result<Parameters, String> {
    let families = (!named.families.added.is_empty()).then_some(FAMILIES);
    let mut keys = named.others.keys().map(String::as_str).chain(families);
    if let Some(key) = keys.find(|key| !defaults.contains_key(*key)) {
        return Err(format!("this distribution's template has no parameter {key}"));
    }
    let value = |(key, default): (&String, &String)| {
        let value = named.others.get(key).or(current.get(key)).unwrap_or(default);
        (key.clone(), value.clone())
    };
    let mut wanted: Parameters = defaults.iter().map(value).collect();
    let clusters = named.clusters.applied_to(list(current, CLUSTERS), CLUSTERS)?;
    if clusters.is_empty() {
        return Err(if current.is_empty() {
            "give --cluster, with each cluster that gatepost is to act on".into()
        } else {
            "that would leave the stack no cluster; to remove the stack, use uninstall".into()
        });
    }
    let mut roles = named.roles.applied_to(list(current, ROLES), ROLES)?;
    roles.retain(|role| *role != no_role);
    if roles.is_empty() {
        roles.push(no_role);
    }
    let starred: Vec<_> = list(current, FAMILIES).iter().map(|it| format!("{it}*")).collect();
    let families =
        named.families.applied_to(starred.iter().map(String::as_str).collect(), FAMILIES)?;
    let families = families.iter().map(|it| it.trim_end_matches('*')).collect();
    for (key, items) in [(CLUSTERS, clusters), (ROLES, roles), (FAMILIES, families)] {
        // A list that is only spaced differently is no change.
        if items != list(current, key) {
            wanted.insert(key.into(), items.join(","));
        }
    }
    Ok(wanted)
}

/// The items of a `CommaDelimitedList`.
pub fn list<'a>(parameters: &'a Parameters, key: &str) -> Vec<&'a str> {
    let items = parameters.get(key).into_iter().flat_map(|text| text.split(','));
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
}

impl Edit {
    fn applied_to<'a>(
        &'a self,
        mut items: Vec<&'a str>,
        key: &str,
    ) -> Result<Vec<&'a str>, String> {
        for removed in &self.removed {
            // What has gone already is fine, so that the command can be repeated. What only seems
            // to have gone is not.
            items.retain(|item| item != removed);
            let is_not_removed = |item: &&&str| !self.removed.iter().any(|it| it == **item);
            if let Some(wider) =
                items.iter().filter(is_not_removed).find(|it| covers_role(it, removed))
            {
                return Err(format!(
                    "{} cannot be removed while {key} has {wider}",
                    name_in(removed)
                ));
            }
        }
        for added in self.added.iter().filter(|added| !self.removed.contains(added)) {
            if !items.iter().any(|item| covers_role(item, added)) {
                items.retain(|item| !covers_role(added, item));
                items.push(added);
            }
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameters(pairs: &[(&str, &str)]) -> Parameters {
        pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
    }

    /// A word that begins with `-` is removed.
    fn edit(words: &str) -> Edit {
        let (removed, added): (Vec<_>, Vec<_>) =
            words.split_whitespace().partition(|word| word.starts_with('-'));
        let owned =
            |words: Vec<&str>| words.iter().map(|it| it.trim_start_matches('-').into()).collect();
        Edit { added: owned(added), removed: owned(removed) }
    }

    #[test]
    fn roles_are_added_to_and_taken_from_only_by_name() {
        let defaults = parameters(&[(CLUSTERS, ""), (ROLES, "")]);
        for (rule, has, change, expected) in [
            ("nothing named", "a, b", "", Some("a, b")),
            ("one more", "a", "b a", Some("a,b")),
            ("covered already", "app-*", "app-web app-w*", Some("app-*")),
            ("a wider one takes their place", "app-web,db", "app-* app-job", Some("db,app-*")),
            ("removed, though a service uses it", "a,b", "-b b", Some("a")),
            ("removed already", "a", "-b", Some("a")),
            ("it would still be covered", "app-*", "-app-web", None),
            ("narrowed", "app-*", "-app-* app-web", Some("app-web")),
            ("the last one", "a", "-a", Some("none")),
            ("the first real one", "none", "a", Some("a")),
        ] {
            let current = parameters(&[(CLUSTERS, "prod"), (ROLES, has)]);
            let named = Named { roles: edit(change), ..Named::default() };
            let wanted = wanted(&defaults, &current, &named, "none").ok();
            assert_eq!(wanted.as_ref().map(|it| it[ROLES].as_str()), expected, "{rule}");
        }
    }

    #[test]
    fn a_parameter_is_as_named_or_else_as_it_was_or_else_its_default() {
        let defaults =
            parameters(&[(CLUSTERS, ""), (ROLES, ""), ("A", "1"), ("B", "1"), ("New", "1")]);
        let current =
            parameters(&[(CLUSTERS, "prod"), (ROLES, "a"), ("A", "2"), ("B", "2"), ("Old", "2")]);
        let named = Named {
            clusters: edit("staging"),
            others: parameters(&[("A", "3")]),
            ..Named::default()
        };

        let expected =
            [(CLUSTERS, "prod,staging"), (ROLES, "a"), ("A", "3"), ("B", "2"), ("New", "1")];
        assert_eq!(wanted(&defaults, &current, &named, "none"), Ok(parameters(&expected)));
        let last = Named { clusters: edit("-prod"), ..Named::default() };
        assert!(wanted(&defaults, &current, &last, "none").is_err());
    }

    #[test]
    fn a_flag_whose_parameter_the_template_lacks_is_refused_and_not_dropped() {
        let current = parameters(&[(CLUSTERS, "prod"), (ROLES, "a")]);
        for named in [
            Named { others: parameters(&[("PermissionsBoundary", "p")]), ..Named::default() },
            Named { families: edit("shop-*"), ..Named::default() },
        ] {
            let refusal = wanted(&current, &current, &named, "none").unwrap_err();
            assert!(refusal.contains("has no parameter"), "{refusal}");
        }
    }
}
