//! A spec's JSON Schema, for editors.
//!
//! It describes the proper spelling of each key. The reader takes more than this allows.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    translate(&mut schema);
    schema
}

/// Says in standard words what the reader does, and what this module's extensions mean.
fn translate(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if let Some(items) = keywords.get_mut("items") {
        translate(items);
    }
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(translate);
        keywords.insert("additionalProperties".into(), json!(false));
    }
    let is_choice = keywords.contains_key("enum");
    let mut types = match keywords.remove("type") {
        Some(Value::Array(types)) => types,
        one => Vec::from_iter(one),
    };
    if keywords.contains_key("x-shorthand") {
        types.push(json!("string"));
    } else if types.first() == Some(&json!("string")) && !is_choice {
        // An editor takes `Cpu: 256` for a number, and the `false` in a command for a boolean.
        types.extend([json!("number"), json!("boolean")]);
    }
    if !types.is_empty() {
        keywords.insert("type".into(), types.into());
    }
    keywords.retain(|keyword, _| !keyword.starts_with("x-") && keyword != "format");
}
