//! What a value must look like, taken from its type's JSON Schema.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub enum Shape {
    /// Trimmed.
    Text,
    Boolean,
    Whole {
        min: u64,
        max: u64,
    },
    /// Seconds, or text such as `15m`.
    Duration {
        max_days: u64,
    },
    Choice(Vec<String>),
    /// A list of arguments, each exactly as typed.
    Command,
    /// The same, but there may be none.
    Arguments,
    /// A map, or AWS's list of pairs, exactly as typed.
    Pairs,
    /// One text, or a list of several.
    OneOrSeveral,
    /// A task definition.
    Definition,
    List {
        item: Box<Shape>,
        min: u64,
        max: u64,
    },
    Object(Object),
}

pub struct Object {
    pub fields: Vec<Field>,
    pub shorthand: Option<String>,
}

pub struct Field {
    pub key: String,
    pub shape: Shape,
    pub required: bool,
}

impl Shape {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self::from_schema(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    fn from_schema(schema: &Value) -> Self {
        let bound = |key: &str, default| schema[key].as_u64().unwrap_or(default);
        if schema["enum"].is_array() {
            return Self::Choice(words(&schema["enum"]));
        }
        // An optional value has a list of types, with its own first.
        let kinds = [&schema["x-shape"], &schema["type"], &schema["type"][0]];
        match kinds.into_iter().find_map(Value::as_str) {
            Some("duration") => Self::Duration { max_days: bound("x-max-days", 7) },
            Some("command") => Self::Command,
            Some("arguments") => Self::Arguments,
            Some("pairs") => Self::Pairs,
            Some("one-or-several") => Self::OneOrSeveral,
            Some("definition") => Self::Definition,
            Some("string") => Self::Text,
            Some("boolean") => Self::Boolean,
            Some("integer") => Self::Whole {
                min: bound("minimum", 0),
                max: bound("maximum", i32::MAX.unsigned_abs().into()),
            },
            Some("array") => Self::List {
                item: Box::new(Self::from_schema(&schema["items"])),
                min: bound("minItems", 0),
                max: bound("maxItems", u64::MAX),
            },
            Some("object") => Self::Object(Object::from_schema(schema)),
            _ => unreachable!("no spec has a value with the schema {schema}"),
        }
    }

    /// Stands in for a value that has a problem.
    pub fn blank(&self) -> Value {
        match self {
            Self::Text => json!(""),
            Self::Boolean => json!(false),
            Self::Whole { .. } | Self::Duration { .. } => json!(0),
            Self::Choice(choices) => json!(choices.first()),
            Self::Command | Self::Arguments | Self::OneOrSeveral | Self::List { .. } => json!([]),
            Self::Pairs | Self::Definition => json!({}),
            Self::Object(object) => {
                let required = object.fields.iter().filter(|field| field.required);
                required.map(|field| (field.key.as_str(), field.shape.blank())).collect()
            }
        }
    }
}

impl Object {
    fn from_schema(schema: &Value) -> Self {
        let required = words(&schema["required"]);
        let fields =
            schema["properties"].as_object().into_iter().flatten().map(|(key, schema)| Field {
                key: key.clone(),
                shape: Shape::from_schema(schema),
                required: required.contains(key),
            });
        Self {
            fields: fields.collect(),
            shorthand: schema["x-shorthand"].as_str().map(str::to_owned),
        }
    }
}

fn words(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
