//! Visiting each text in a spec or a definition, knowing what it is for.

use crate::model::ADDED_BY_ECS;
use crate::spec::{Input, fold, path_to};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A word of a command, an entry point or a health check. A shell may expand it.
    Shell,
    /// An environment variable's value. Some programs expand these.
    EnvironmentValue,
    /// Log drivers expand these.
    LogOption,
    /// The log option that names a log group, or its Region.
    LogGroup,
    /// A name, an id, an image or an ARN.
    Name,
    /// A map's key.
    Key,
    Other,
}

/// The keys of names that do not end in `Name`, `Arn` or `Id`.
const NAMES: [&str; 25] = [
    "AutoScalingGroup",
    "CapacityProvider",
    "Cluster",
    "Container",
    "CredentialsParameter",
    "Definitions",
    "Family",
    "Image",
    "LaunchLike",
    "LeftOutDefinitions",
    "Links",
    "Lock",
    "Needs",
    "Only",
    "Publish",
    "SecurityGroups",
    "Service",
    "Services",
    "Sidecars",
    "SourceContainer",
    "SourceVolume",
    "Subnets",
    "TaskDefinition",
    "ValueFrom",
    "Version",
];

pub struct Spot<'a> {
    pub place: Place,
    pub path: &'a str,
    /// The variable that this is the value of, or the container that this is the image of.
    pub owner: Option<&'a str>,
}

type Visitor<'a> = dyn FnMut(&Spot, &mut String) + 'a;

pub fn visit(document: &mut Input, visitor: &mut Visitor) {
    value(document, &Spot { place: Place::Other, path: "", owner: None }, visitor);
}

fn value(input: &mut Input, spot: &Spot, visitor: &mut Visitor) {
    match input {
        Input::Text(text) => visitor(spot, text),
        Input::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                value(item, &Spot { path: &format!("{}[{index}]", spot.path), ..*spot }, visitor);
            }
        }
        Input::Map(_) => fields(input, spot.path, Place::Other, visitor),
        Input::Null | Input::Literal(_) | Input::Fraction(_) => {}
    }
}

/// A map whose keys are gatepost's or ECS's. If one is `value`, that is a `value_place`.
fn fields(map: &mut Input, path: &str, value_place: Place, visitor: &mut Visitor) {
    let Input::Map(entries) = map else { return };
    let mut name = None;
    let mut entries: Vec<_> = entries.iter_mut().map(|(key, it)| (fold(key), key, it)).collect();
    // The name goes first, since it may have a variable in it and it is the others' owner.
    entries.sort_by_key(|(folded, ..)| folded != "name");
    for (folded, key, input) in entries {
        let is = |known: &&str| folded.eq_ignore_ascii_case(known);
        if ADDED_BY_ECS.iter().any(is) {
            continue;
        }
        let path = &path_to(path, key);
        if let Some(place) = place_of_pairs(&folded).filter(|_| input.text().is_none()) {
            pairs(input, path, place, visitor);
            continue;
        }
        let place = if is(&"value") { value_place } else { place_of(&folded) };
        let owner = name.as_deref().filter(|_| ["value", "image"].iter().any(is));
        value(input, &Spot { place, path, owner }, visitor);
        if is(&"name") {
            name = input.text().map(str::to_owned);
        }
    }
}

/// A map whose keys are the user's, or AWS's list of names and values.
fn pairs(input: &mut Input, path: &str, place: Place, visitor: &mut Visitor) {
    match input {
        Input::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                fields(item, &format!("{path}[{index}]"), place, visitor);
            }
        }
        Input::Map(entries) => {
            for (name, input) in entries {
                let path = &path_to(path, name);
                visitor(&Spot { place: Place::Key, path, owner: None }, name);
                let names_a_group = ["awslogs-group", "awslogs-region"].contains(&name.as_str());
                let is_group = place == Place::LogOption && names_a_group;
                let place = if is_group { Place::LogGroup } else { place };
                let owner = Some(name.as_str()).filter(|_| place == Place::EnvironmentValue);
                value(input, &Spot { place, path, owner }, visitor);
            }
        }
        Input::Null | Input::Text(_) | Input::Literal(_) | Input::Fraction(_) => {}
    }
}

fn place_of_pairs(folded: &str) -> Option<Place> {
    let places = [
        ("Environment", Place::EnvironmentValue),
        ("SetEnvironment", Place::EnvironmentValue),
        ("Options", Place::LogOption),
        ("Images", Place::Name),
        ("Tags", Place::Other),
        ("DockerLabels", Place::Other),
        ("Labels", Place::Other),
        ("DriverOpts", Place::Other),
    ];
    places
        .into_iter()
        .find_map(|(known, place)| folded.eq_ignore_ascii_case(known).then_some(place))
}

fn place_of(folded: &str) -> Place {
    if folded == "command" || folded == "entrypoint" {
        Place::Shell
    } else if ["name", "arn", "id"].iter().any(|end| folded.ends_with(end))
        || NAMES.iter().any(|known| folded.eq_ignore_ascii_case(known))
    {
        Place::Name
    } else {
        Place::Other
    }
}
