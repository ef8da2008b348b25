//! `*` and `?` in the paths of inputs. No shell on Windows expands them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use glob::MatchOptions;

/// `paths`, with each pattern replaced by the files that it matches, in the order of their names.
pub fn expand_wildcards(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        match path.to_str() {
            Some(pattern) if has_wildcard(pattern) && !path.exists() => {
                let matches = matches(pattern).with_context(|| pattern.to_owned())?;
                ensure!(!matches.is_empty(), "{pattern}: no file matches");
                files.extend(matches);
            }
            _ => files.push(path.clone()),
        }
    }
    Ok(files)
}

fn has_wildcard(path: &str) -> bool {
    path.trim_start_matches(r"\\?\").contains(['*', '?'])
}

fn matches(pattern: &str) -> Result<Vec<PathBuf>> {
    let options = MatchOptions {
        case_sensitive: !cfg!(windows),
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    // Brackets are common in the names of files, and no wildcard on Windows.
    let pattern = pattern.replace('[', "[[]");
    Ok(glob::glob_with(&pattern, options)?.collect::<Result<_, _>>()?)
}
