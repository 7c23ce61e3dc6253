//! Reads which files of a crate import which others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, ItemMod, ItemUse, Macro, Token, UseTree};

/// A path such as `release::plan`, in words. The crate's root has none.
pub type Module = Vec<String>;

/// What one file says, leaving out its tests.
#[derive(Default)]
pub struct File {
    pub text: String,
    children: Vec<String>,
    /// Each name that a `use` brings in, and its path as written.
    uses: BTreeMap<String, Module>,
    paths: Vec<Module>,
}

pub struct Crate(pub BTreeMap<Module, File>);

impl Crate {
    /// `root` is the crate's `lib.rs` or `main.rs`.
    pub fn read(root: &Path) -> Self {
        let src = root.parent().unwrap();
        Self::parse(|module| {
            let stem = src.join(module.join("/"));
            let found = [stem.with_extension("rs"), stem.join("mod.rs")].into_iter();
            let path = found.filter(|_| !module.is_empty()).find(|path| path.exists());
            std::fs::read_to_string(path.as_deref().unwrap_or(root)).unwrap()
        })
    }

    pub fn parse(text_of: impl Fn(&Module) -> String) -> Self {
        let (mut files, mut unread) = (BTreeMap::new(), vec![Module::new()]);
        while let Some(module) = unread.pop() {
            let text = text_of(&module);
            let mut file = File::default();
            file.visit_file(&syn::parse_file(&text).unwrap());
            unread.extend(file.children.iter().map(|child| joined(&module, child)));
            files.insert(module, File { text, ..file });
        }
        Self(files)
    }

    /// Each file, with each other file that defines something that it names.
    pub fn imports(&self) -> BTreeSet<(&Module, Module)> {
        let mut imports = BTreeSet::new();
        for (module, file) in &self.0 {
            let sources = file.paths.iter().filter_map(|path| self.source_of(module, path));
            imports.extend(sources.filter(|source| source != module).map(|it| (module, it)));
        }
        imports
    }

    /// The file that defines `path`, as written in `module`, unless it is in another crate.
    fn source_of(&self, module: &Module, path: &[String]) -> Option<Module> {
        let first = path.first()?;
        let is_ours = ["crate", "super", "self"].contains(&first.as_str())
            || self.0[module].children.contains(first);
        if !is_ours {
            return None;
        }
        let mut here = module.clone();
        for (index, word) in path.iter().enumerate() {
            let file = &self.0[&here];
            match word.as_str() {
                "crate" => here.clear(),
                "super" => drop(here.pop()),
                "self" => {}
                _ if file.children.contains(word) => here.push(word.clone()),
                // A name that a module only passes on belongs to the file that defines it.
                _ => match file.uses.get(word) {
                    Some(used) => {
                        return self.source_of(&here, &[used, &path[index + 1..]].concat());
                    }
                    None => break,
                },
            }
        }
        Some(here)
    }
}

fn joined(module: &[String], word: &(impl ToString + ?Sized)) -> Module {
    [module, &[word.to_string()]].concat()
}

impl File {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let mut bring_in = |ident: &Ident, name: &Ident| {
            self.paths.push(joined(prefix, ident));
            self.uses.insert(name.to_string(), joined(prefix, ident));
        };
        match tree {
            UseTree::Name(it) => bring_in(&it.ident, &it.ident),
            UseTree::Rename(it) => bring_in(&it.ident, &it.rename),
            UseTree::Glob(_) => self.paths.push(prefix.to_vec()),
            UseTree::Path(it) => self.add_use(&joined(prefix, &it.ident), &it.tree),
            UseTree::Group(it) => it.items.iter().for_each(|tree| self.add_use(prefix, tree)),
        }
    }
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        let mut lists = item.attrs.iter().filter_map(|it| it.meta.require_list().ok());
        if !lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test") {
            assert!(item.content.is_none(), "the module {} needs a file of its own", item.ident);
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&[], &item.tree);
    }

    /// `pub(super)` holds a path too, but imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        // One word alone is a variable, or a name that a `use` has brought in.
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// Most macros, such as `format!`, take a list of expressions.
    fn visit_macro(&mut self, call: &Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}
