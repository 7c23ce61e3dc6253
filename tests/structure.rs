//! One crate cannot make its modules keep their distance, so this does.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The table in `docs/architecture.md`, as each module and those that it may import.
fn allowed() -> Vec<(String, Vec<String>)> {
    let doc = std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let rows = doc.lines().skip_while(|line| !line.starts_with("| Module |")).skip(2);
    let names = |cell: &str| -> Vec<String> {
        cell.split('`').skip(1).step_by(2).map(str::to_owned).collect()
    };
    let mut table: Vec<(String, Vec<String>)> = Vec::new();
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells: Vec<&str> = row.split('|').collect();
        let mut imports = names(cells[3]);
        if cells[3].contains("all above") {
            imports.extend(table.iter().map(|(module, _)| module.clone()));
        }
        table.extend(names(cells[1]).into_iter().map(|module| (module, imports.clone())));
    }
    table
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Each source file's module, path and text.
fn files() -> Vec<(String, PathBuf, String)> {
    let src = Path::new(ROOT).join("src");
    let file = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let path = path.strip_prefix(&src).unwrap().to_owned();
        let module = Path::new(path.iter().next().unwrap())
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        (module, path, text)
    };
    sources(&src)
        .into_iter()
        .map(file)
        .filter(|(module, ..)| module != "lib" && module != "bin")
        .collect()
}

#[test]
fn modules_import_only_what_the_architecture_allows() {
    let allowed = allowed();
    let mut broken = BTreeSet::new();
    for (module, path, text) in files() {
        let (_, imports) = allowed
            .iter()
            .find(|(name, _)| *name == module)
            .unwrap_or_else(|| panic!("{module} is not in the table"));
        for rest in text.split("crate::").skip(1) {
            let imported: String =
                rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
            if imported != module && !imports.contains(&imported) {
                broken.insert(format!("{} imports crate::{imported}", path.display()));
            }
        }
        // Enough of these would reach the crate's root unseen.
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        if code.contains(&"super::".repeat(depth)) {
            broken.insert(format!("{} leaves its module through super", path.display()));
        }
    }
    assert_eq!(broken, BTreeSet::new());
}

#[test]
fn sdk_types_stay_at_the_edge_and_planners_are_synchronous() {
    for (module, path, text) in files() {
        let at_edge = ["aws", "cli", "sim"].contains(&module.as_str());
        assert!(at_edge || !text.contains("aws_sdk_"), "{} uses an SDK", path.display());
        let plans = path.iter().any(|part| part == "plan");
        assert!(
            !plans || !(text.contains("async ") || text.contains("Context")),
            "{} does I/O",
            path.display()
        );
    }
}
