//! The recipes for `RunIfChanged`'s label, each in a repository of its framework's shape.

use std::fs;
use std::process::Command;

use gatepost::config::variable;

use super::page::Page;
use crate::harness::{Folder, Ran};
use crate::tools::project_file;

/// Each framework's files that can change what its migration does. The last pins its dependencies.
const FRAMEWORKS: [(&str, &str); 4] = [
    (
        "Rails",
        "db/migrate/1.rb db/queue_migrate/1.rb engines/pay/db/migrate/1.rb config/database.yml Gemfile.lock",
    ),
    ("Django", "shop/migrations/0001.py apps/pay/migrations/0001.py site/settings/base.py uv.lock"),
    (
        "Flyway",
        "src/main/resources/db/migration/V1.sql src/main/java/db/migration/V2.java src/main/resources/application.yaml pom.xml",
    ),
    ("Prisma", "prisma/migrations/1.sql prisma/schema.prisma prisma.config.ts package-lock.json"),
];

/// Runs `before` and then a recipe, and gives the label that `docker` gets.
fn label(folder: &Folder, before: &str, framework: &str) -> String {
    let page = Page::read(&project_file("docs/guides/shorter-releases.md"));
    let block =
        |start: &str| &page.blocks.iter().find(|it| it.text.starts_with(start)).unwrap().text;
    let heading = format!("# {framework}\n");
    let recipe = block("# Rails").split_once(&heading).unwrap().1.lines().next().unwrap();
    let script = format!(
        "set -e; docker() {{ printf %s \"$3\"; }}\n{before}\n{}\n{recipe}",
        block("hash_of")
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).current_dir(folder.path()).env_clear();
    let ran = Ran::from(shell.env("PATH", variable("PATH").unwrap()).output().unwrap());
    ran.exits(0).out.strip_prefix("migrations=").unwrap().to_owned()
}

#[test]
fn a_label_changes_with_the_migrations_and_is_empty_whenever_it_could_be_wrong() {
    const COMMIT: &str = "git add -A; git -c user.name=t -c user.email=t@example.com commit -qm t";
    for (framework, files) in FRAMEWORKS {
        let files: Vec<_> = files.split(' ').map(|name| (name, "1")).collect();
        let folder = Folder::with(&files);
        assert_eq!(label(&folder, "", framework), "", "{framework}, outside a repository");
        let mut last = label(&folder, &format!("git init -q; {COMMIT}"), framework);
        assert!(last.len() == 40 && last.bytes().all(|it| it.is_ascii_hexdigit()), "{last}");
        assert_eq!(label(&folder, &format!("echo 2 >view.txt; {COMMIT}"), framework), last);
        for (name, _) in &files {
            fs::write(folder.path().join(name), "2").unwrap();
            assert_eq!(label(&folder, "", framework), "", "{name} is not committed");
            let next = label(&folder, COMMIT, framework);
            assert!(!next.is_empty() && next != last, "{name} has changed");
            last = next;
        }
        let new = format!("echo 1 >{}", files[0].0.replace('1', "9"));
        assert_eq!(label(&folder, &new, framework), "", "{framework}, with an untracked migration");
        assert_eq!(label(&folder, &format!("{COMMIT}; mkdir other; cd other"), framework), "");
        let gone = format!("git rm -q {}; {COMMIT}", files.last().unwrap().0);
        assert_eq!(label(&folder, &gone, framework), "", "{framework}, with one wrong path");
    }
}
