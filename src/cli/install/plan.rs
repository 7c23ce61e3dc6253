//! What an install will do, as it is shown before the question.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

use super::change_set::Change;
use super::parameters::{CLUSTERS, FAMILIES, Parameters, ROLES, list};
use super::stewardship::Stewardship;
use crate::cli::view::{self, Line, Tone, widest};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Action {
    Create,
    /// The stack's first create failed, so it is deleted first.
    Recreate,
    Update,
    None,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Plan {
    pub action: Action,
    pub stack: String,
    pub account: String,
    pub region: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_version: Option<String>,
    pub parameters: Parameters,
    pub previous_parameters: Parameters,
    #[serde(flatten)]
    pub stewardship: Stewardship,
    #[serde(skip)]
    pub previous_stewardship: Stewardship,
    pub bucket: String,
    pub creates_bucket: bool,
    pub changes: Vec<Change>,
}

impl Plan {
    pub fn lines(&self) -> Vec<Line> {
        let Self { stack, account, region, version, bucket, .. } = self;
        let place = format!("the stack {stack}, in the account {account} in {region}");
        let title = match (self.action, self.previous_version.as_ref().filter(|it| *it != version))
        {
            (Action::None, _) => {
                return vec![view::heading(format!("There is nothing to change in {place}"))];
            }
            (Action::Create, _) => format!("Create {place}, with gatepost {version}"),
            (Action::Recreate, _) => format!(
                "Delete {place}, whose creation failed, and create it again with gatepost {version}"
            ),
            (Action::Update, Some(old)) => {
                format!("Take {place}, from gatepost {old} to {version}")
            }
            (Action::Update, None) => format!("Update {place}"),
        };
        let new = if self.creates_bucket { " (new, and private)" } else { "" };
        let mut rows = self.parameter_rows();
        rows.extend(self.stewardship_rows());
        rows.push(("Bucket".into(), format!("{bucket}{new}, for the functions' zip")));
        rows.extend(self.change_rows());
        let width = widest(rows.iter().map(|(label, _)| label));
        let rows = rows.iter().map(|(label, text)| {
            Line::new().plain("  ").cell(Tone::Quiet, label, width).prose(text)
        });
        [view::heading(title)].into_iter().chain(rows).collect()
    }

    /// A list has a row for each item.
    fn parameter_rows(&self) -> Vec<(String, String)> {
        let (old, new) = (&self.previous_parameters, &self.parameters);
        let mut rows = Vec::new();
        for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
            let items = |all| match key.as_str() {
                CLUSTERS | ROLES | FAMILIES => list(all, key),
                _ => Vec::from_iter(all.get(key).map(String::as_str).filter(|it| !it.is_empty())),
            };
            rows.extend(self.item_rows(key, &items(old), &items(new)));
        }
        rows
    }

    fn stewardship_rows(&self) -> Vec<(String, String)> {
        let (old, new) = (&self.previous_stewardship, &self.stewardship);
        let tags = |it: &Stewardship| -> Vec<_> {
            it.tags.iter().map(|(key, value)| format!("{key}={value}")).collect()
        };
        let role =
            self.item_rows("ServiceRole", old.service_role.as_slice(), new.service_role.as_slice());
        [self.item_rows("Tags", &tags(old), &tags(new)), role].concat()
    }

    fn item_rows<T>(&self, label: &str, before: &[T], after: &[T]) -> Vec<(String, String)>
    where
        T: Display + PartialEq,
    {
        let kept_or_added = after.iter().map(|item| {
            let is_new = !self.previous_parameters.is_empty() && !before.contains(item);
            format!("{item}{}", if is_new { " (new)" } else { "" })
        });
        let removed =
            before.iter().filter(|it| !after.contains(it)).map(|it| format!("{it} (removed)"));
        let labels = [label.to_owned()].into_iter().chain(std::iter::repeat(String::new()));
        labels.zip(kept_or_added.chain(removed)).collect()
    }

    fn change_rows(&self) -> Vec<(String, String)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Change { action, resource, r#type } in &self.changes {
            groups.entry((action, r#type)).or_default().push(resource.as_str());
        }
        let row = |((action, kind), names): ((&String, &String), Vec<&str>)| {
            (action.clone(), format!("{}: {}", kind.trim_start_matches("AWS::"), names.join(", ")))
        };
        groups.into_iter().map(row).collect()
    }
}
