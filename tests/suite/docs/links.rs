//! Every relative link leads to a file, and to a heading if it names one.

use super::*;

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    words.chars().filter(kept).collect::<String>().replace(' ', "-")
}

#[test]
fn every_relative_link_is_alive() {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut dead = Vec::new();
    for path in pages.chain([repository("README.md")]) {
        let text = prose(&fs::read_to_string(&path).unwrap());
        let links = text.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next());
        for link in links.filter(|link| !link.contains(':')) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { path.clone() } else { path.with_file_name("").join(file) };
            let has_heading = || {
                let text = prose(&fs::read_to_string(&target).unwrap());
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                dead.push(format!("{}: {link}", path.file_name().unwrap().display()));
            }
        }
    }
    assert!(dead.is_empty(), "dead links:\n{}", dead.join("\n"));
}
