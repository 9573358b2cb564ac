//! The manual's links, and the commands that it shows.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = [root, &root.join("docs")].map(|folder| folder.read_dir().unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn events(page: &Path) -> Vec<Event<'static>> {
    Parser::new_ext(&std::fs::read_to_string(page).unwrap(), Options::ENABLE_TABLES).map(Event::into_static).collect()
}

/// Each target within the repository, with any anchor.
fn links(page: &Path) -> Vec<(PathBuf, Option<String>)> {
    let addresses = events(page).into_iter().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let resolve = |address: &str| {
        let (path, anchor) = address.split_once('#').map_or((address, None), |(path, anchor)| (path, Some(anchor)));
        (if path.is_empty() { page.into() } else { page.with_file_name(path) }, anchor.map(String::from))
    };
    addresses.filter(|address| !address.starts_with("https://")).map(|address| resolve(&address)).collect()
}

/// The names that GitHub gives a page's headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let (mut anchors, mut heading) = (BTreeSet::new(), String::new());
    for event in events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                let name = heading.to_lowercase().replace(' ', "-");
                anchors.insert(name.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', ""));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for (target, anchor) in links(&page) {
            if !target.exists() || anchor.as_ref().is_some_and(|anchor| !anchors(&target).contains(anchor)) {
                broken.push((page.clone(), target, anchor));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Path::new(env!("CARGO_MANIFEST_DIR")).join("README.md");
    let linked = BTreeSet::from_iter(links(&readme).into_iter().map(|(target, _)| target));
    let unlinked = Vec::from_iter(pages().into_iter().filter(|page| *page != readme && !linked.contains(page)));
    assert!(unlinked.is_empty(), "{unlinked:?}");
}

#[test]
fn every_command_shown_exists_with_its_flags() {
    let command = regex::Regex::new(r"(?m)(?:^\s*|[$|] )askroute ((?:model |label )?[a-z][a-z-]*)([^|\n#]*)").unwrap();
    let mut checked = 0;
    for page in pages() {
        let mut in_block = false;
        for event in events(&page) {
            let code = match event {
                Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                    in_block = !in_block;
                    continue;
                }
                Event::Code(code) => code,
                Event::Text(code) if in_block => code,
                _ => continue,
            };
            for (line, [name, rest]) in command.captures_iter(&code).map(|found| found.extract()) {
                if rest.trim().parse::<u8>().is_ok() && name != "reshard" {
                    continue; // The first line of a stored file, such as `askroute snapshot 2`.
                }
                let help = Command::new(env!("CARGO_BIN_EXE_askroute")).args(name.split(' ')).arg("--help").output();
                let help = String::from_utf8(help.unwrap().stdout).unwrap();
                let flags = rest.split([' ', '=']).filter(|word| word.starts_with("--"));
                let is_known = !help.is_empty() && flags.into_iter().all(|flag| help.contains(flag));
                assert!(is_known, "{}: {line}", page.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 50, "only {checked} commands were found");
}
