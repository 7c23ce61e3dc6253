//! The specs, commands and excerpts that no session runs.

use std::fs;

use gatepost::cli::grammar;

use super::assert_no_faults;
use super::page::{Block, files_in, pages};
use crate::harness::{Run, offline};
use crate::tools::project_file;

/// Each with the name of its page.
fn blocks(is_wanted: impl Fn(&Block) -> bool) -> Vec<(String, Block)> {
    let mut found = Vec::new();
    for page in pages() {
        let blocks = page.blocks.into_iter().filter(&is_wanted);
        found.extend(blocks.map(|block| (page.name.clone(), block)));
    }
    assert!(!found.is_empty());
    found
}

/// Those of the first command on a shell's line.
fn words(line: &str) -> impl Iterator<Item = String> {
    let words = shlex::split(line).unwrap().into_iter();
    words.take_while(|word| !word.starts_with(['|', '>', '&', '<']))
}

#[test]
fn every_spec_in_the_docs_and_examples_is_valid() {
    // A file or an excerpt may need the files beside it, so it is tested where it is used.
    let stands_alone = |block: &Block| {
        block.is("yaml")
            && block.attribute("file").or(block.attribute("from")).is_none()
            && block.text.lines().any(|line| line.starts_with("Cluster:"))
    };
    let specs = blocks(stands_alone).into_iter().map(|(page, block)| (page, block.text));
    let examples = files_in(&project_file("examples/specs")).into_iter();
    let examples =
        examples.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap()));

    assert_no_faults(specs.chain(examples).filter_map(|(source, spec)| {
        let ran = offline("validate -").feed(&spec);
        (ran.code != Some(0)).then(|| format!("{source}:\n{spec}{}", ran.err))
    }));
}

#[test]
fn every_command_in_the_docs_is_one_that_the_grammar_takes() {
    let mut faults = Vec::new();
    for (page, block) in blocks(|block| block.is("sh")) {
        let script = block.text.replace("\\\n", " ");
        for line in script.lines().filter(|line| line.starts_with("gatepost ")) {
            let refusal =
                grammar().try_get_matches_from(words(line)).err().filter(clap::Error::use_stderr);
            faults.extend(refusal.map(|refusal| format!("{page}: {line}\n{refusal}")));
        }
    }
    assert_no_faults(faults);
}

#[test]
fn every_example_in_the_help_is_one_that_the_grammar_takes() {
    let root = grammar();
    let texts = root.get_subcommands().chain([&root]).filter_map(clap::Command::get_after_help);
    let text = texts.map(ToString::to_string).collect::<Vec<_>>().join("\n");
    let examples: Vec<_> = text.lines().filter(|line| line.starts_with("  gatepost ")).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let parsed = grammar().try_get_matches_from(words(example));
        assert!(parsed.is_ok(), "{example}\n{parsed:?}");
    }
}

#[test]
fn every_excerpt_is_of_the_file_that_it_names() {
    let mut faults = Vec::new();
    for (page, block) in blocks(|block| block.attribute("from").is_some()) {
        let name = block.attribute("from").unwrap();
        let file = fs::read_to_string(project_file(name)).unwrap_or_default();
        let lacking = block.text.lines().filter(|line| !file.contains(line.trim()));
        faults.extend(lacking.map(|line| format!("{page}: {name} does not have: {line}")));
    }
    assert_no_faults(faults);
}
