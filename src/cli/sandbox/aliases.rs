//! The aliases of the sandbox's `api` function, and the grants that it begins with.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use http::Method;
use serde_json::{Value, json};

use crate::cli::local::Local;
use crate::grant;
use crate::model::Grant;

/// The version of each, by its name.
#[derive(Clone, Default)]
pub struct Aliases(Arc<Mutex<BTreeMap<String, Value>>>);

impl Aliases {
    /// As a new stack has them once it is installed.
    pub async fn of_install(local: &Local, clusters: &[&str]) -> Self {
        let grants = clusters.iter().map(|name| grant::write(Grant::for_cluster(name, clusters)));
        _ = local.ports().store.commit(grants.collect()).await;
        let names = clusters.iter().chain(&[Grant::READ]);
        Self(Arc::new(Mutex::new(names.map(|it| ((*it).into(), "$LATEST".into())).collect())))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.lock().expect("nothing panics with it").contains_key(name)
    }

    /// The status and body of the answer, or else of the error with its code. `name` is the path's.
    pub fn answer(
        &self,
        function_arn: &str,
        method: &Method,
        name: &str,
        body: &[u8],
    ) -> Result<(u16, Value), (u16, &'static str)> {
        let mut all = self.0.lock().expect("nothing panics with it");
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let describe = |name: &str, version: &Value| {
            let arn = format!("{function_arn}:{name}");
            json!({"AliasArn": arn, "Name": name, "FunctionVersion": version})
        };
        match (method, body["Name"].as_str(), all.get(name)) {
            (&Method::POST, Some(new), _) if all.contains_key(new) => {
                Err((409, "ResourceConflictException"))
            }
            (&Method::POST, Some(new), _) => {
                all.insert(new.to_owned(), body["FunctionVersion"].clone());
                Ok((201, describe(new, &body["FunctionVersion"])))
            }
            (&Method::GET, _, Some(version)) => Ok((200, describe(name, version))),
            (&Method::GET, ..) if name.is_empty() => {
                let aliases: Vec<_> = all.iter().map(|(name, it)| describe(name, it)).collect();
                Ok((200, json!({"Aliases": aliases})))
            }
            (&Method::GET, ..) => Err((404, "ResourceNotFoundException")),
            (&Method::DELETE, ..) => {
                all.remove(name);
                Ok((204, Value::Null))
            }
            _ => Err((400, "InvalidParameterValueException")),
        }
    }
}
