//! What the folder promises.

use std::sync::mpsc;
use std::thread;

use tempfile::{TempDir, tempdir};

use super::*;

type Listing<'a> = &'a [(&'a str, &'a str)];

const OLD: Listing = &[("a.csv", "old"), ("charts/a.svg", "old"), ("inputs/gone.txt", "old")];
const NEW: Listing = &[("a.csv", "new"), ("b.csv", "new"), ("charts/b.svg", "new")];
const OLD_TREE: &str = ".fleetsim-files a.csv=old charts/a.svg=old inputs/gone.txt=old";
const NEW_TREE: &str = ".fleetsim-files a.csv=new b.csv=new charts/b.svg=new";

fn stage(dir: &Path, files: Listing) -> Result<Folder, FolderError> {
    let folder = Folder::open(dir, || ())?;
    for (name, text) in files {
        folder.write(name, |out| out.write_all(text.as_bytes()))?;
    }
    Ok(folder)
}

fn run(dir: &Path, files: Listing) -> Result<(), FolderError> {
    stage(dir, files)?.commit()
}

fn with_old_results() -> TempDir {
    let dir = tempdir().unwrap();
    run(dir.path(), OLD).unwrap();
    dir
}

/// Files, links and empty folders.
fn leaves(dir: &Path) -> Vec<PathBuf> {
    let below = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        let inside =
            if entry.file_type().unwrap().is_dir() { leaves(&entry.path()) } else { vec![] };
        if inside.is_empty() { vec![entry.path()] } else { inside }
    };
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().flat_map(below).collect();
    paths.sort();
    paths
}

/// Every leaf, with the content of those that are not hidden.
fn tree(dir: &Path) -> String {
    let describe = |path: PathBuf| {
        let name = path.strip_prefix(dir).unwrap().to_string_lossy().replace('\\', "/");
        match fs::read_to_string(&path) {
            Ok(text) if !name.contains(PRIVATE) => format!("{name}={text}"),
            _ => name,
        }
    };
    leaves(dir).into_iter().map(describe).collect::<Vec<_>>().join(" ")
}

/// What a kill would leave: the files as they are now, with nothing cleaned up and no lock held.
fn killed(dir: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for path in leaves(dir).into_iter().filter(|path| path.is_file()) {
        let to = copy.path().join(path.strip_prefix(dir).unwrap());
        make_parent(&to).and_then(|()| fs::copy(path, to)).unwrap();
    }
    copy
}

fn is_foreign<T>(result: Result<T, FolderError>, name: &str) -> bool {
    matches!(result, Err(FolderError::Foreign(path)) if path.ends_with(name))
}

#[test]
fn a_run_replaces_all_earlier_results_and_leaves_one_hidden_file() {
    let dir = with_old_results();
    assert_eq!(tree(dir.path()), OLD_TREE);
    run(dir.path(), NEW).unwrap();
    assert_eq!(tree(dir.path()), NEW_TREE);
    assert_eq!(read(dir.path(), "charts/b.svg").unwrap(), b"new");
    assert!(matches!(read(dir.path(), "charts/a.svg"), Err(FolderError::NotResults(..))));
}

#[test]
fn earlier_files_can_be_kept_or_copied() {
    let dir = with_old_results();
    let folder = stage(dir.path(), &[("a.csv", "newer")]).unwrap();
    folder.copy("inputs/again.txt", &dir.path().join("inputs/gone.txt")).unwrap();
    folder.keep(|name| !name.starts_with("inputs/"));
    folder.commit().unwrap();
    assert_eq!(
        tree(dir.path()),
        ".fleetsim-files a.csv=newer charts/a.svg=old inputs/again.txt=old"
    );
    run(dir.path(), NEW).unwrap();
    assert_eq!(tree(dir.path()), NEW_TREE);
}

#[test]
fn a_full_disk_leaves_the_earlier_results() {
    let dir = with_old_results();
    let folder = stage(dir.path(), NEW).unwrap();
    let full = |out: &mut dyn Write| out.write_all(b"half").and(Err(ErrorKind::StorageFull.into()));
    assert!(!folder.write("trace.csv", full).unwrap_err().is_mistake());
    drop(folder);
    assert_eq!(tree(dir.path()), OLD_TREE);
}

#[test]
fn a_first_run_that_fails_leaves_no_folder() {
    let dir = tempdir().unwrap();
    drop(stage(&dir.path().join("output/first"), NEW).unwrap());
    assert_eq!(tree(dir.path()), "");
}

#[test]
fn a_kill_at_any_step_leaves_one_whole_set_of_results() {
    let dir = with_old_results();
    let dir = dir.path();
    let folder = stage(dir, NEW).unwrap();
    let mut kills = vec![(killed(dir), OLD, OLD_TREE)];
    folder.decide().unwrap();
    kills.push((killed(dir), NEW, NEW_TREE));
    for (name, _) in NEW {
        move_file(&dir.join(STAGING).join(name), &dir.join(name)).unwrap();
        kills.push((killed(dir), NEW, NEW_TREE));
    }
    for name in ["charts/a.svg", "inputs/gone.txt"] {
        folder.remove(name).unwrap();
        kills.push((killed(dir), NEW, NEW_TREE));
    }
    for (left, whole, mended) in kills {
        for (name, _) in OLD.iter().chain(NEW) {
            let expected = whole.iter().find(|file| file.0 == *name).map(|file| file.1.into());
            assert_eq!(read(left.path(), name).ok(), expected, "{name} in {}", tree(left.path()));
        }
        drop(Folder::open(left.path(), || ()).unwrap());
        assert_eq!(tree(left.path()), mended);
    }
}

#[test]
fn an_unwritable_folder_is_found_at_open() {
    let dir = with_old_results();
    let unwritable = |dir: &Path| matches!(stage(dir, &[]), Err(FolderError::Unwritable(..)));
    assert!(unwritable(&dir.path().join("a.csv")));
    assert!(unwritable(&dir.path().join("a.csv/below")));
    for locked in [dir.path().to_owned(), dir.path().join("charts")] {
        let before = fs::metadata(&locked).unwrap().permissions();
        let mut read_only = before.clone();
        read_only.set_readonly(true);
        fs::set_permissions(&locked, read_only).unwrap();
        // Root may write anywhere.
        assert_eq!(unwritable(dir.path()), tempfile::tempfile_in(&locked).is_err());
        fs::set_permissions(&locked, before).unwrap();
    }
    assert_eq!(tree(dir.path()), OLD_TREE);
}

#[test]
fn a_second_run_says_that_it_waits_and_then_replaces_the_first() {
    let dir = tempdir().unwrap();
    let first = stage(dir.path(), OLD).unwrap();
    let (tell, told) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| Folder::open(dir.path(), move || tell.send(()).unwrap())?.commit());
        told.recv().unwrap();
        first.commit().unwrap();
    });
    assert_eq!(tree(dir.path()), ".fleetsim-files");
}

#[test]
fn runs_that_race_never_mix() {
    let parent = tempdir().unwrap();
    let dir = &parent.path().join("out");
    thread::scope(|scope| {
        for files in [OLD, NEW, OLD, NEW] {
            scope.spawn(move || {
                (0..10).for_each(|_| drop(stage(dir, &[]).unwrap()));
                (0..10).for_each(|_| run(dir, files).unwrap());
            });
        }
    });
    assert!([OLD_TREE, NEW_TREE].contains(&tree(dir).as_str()), "{}", tree(dir));
}

#[test]
fn the_users_files_stay_even_under_the_name_of_a_result() {
    let dir = with_old_results();
    for name in ["notes.txt", "inputs/hosts.txt", "charts/a.svg"] {
        fs::write(dir.path().join(name), "own").unwrap();
    }
    run(dir.path(), NEW).unwrap();
    let expected = ".fleetsim-files a.csv=new b.csv=new charts/a.svg=own charts/b.svg=new \
                    inputs/hosts.txt=own notes.txt=own";
    assert_eq!(tree(dir.path()), expected);
}

#[test]
fn a_file_in_the_way_stops_the_run_whenever_it_appears() {
    for name in ["a.csv", "b.csv"] {
        let dir = with_old_results();
        let before_it_appeared = stage(dir.path(), NEW).unwrap();
        fs::write(dir.path().join(name), "own").unwrap();
        assert!(is_foreign(before_it_appeared.commit(), name));
        let before = tree(dir.path());
        assert!(before.contains(&format!("{name}=own")) && !before.contains("new"), "{before}");
        assert!(is_foreign(stage(dir.path(), &[]).unwrap().reserve(&["c.csv", name]), name));
        assert!(is_foreign(run(dir.path(), NEW), name));
        assert_eq!(tree(dir.path()), before);
    }
}

#[test]
fn a_name_must_stay_inside_the_folder() {
    let dir = tempdir().unwrap();
    let folder = stage(dir.path(), &[]).unwrap();
    for name in ["", "..", "../a", "/a", "a//b", "a/./b", "a/", "a\nb", ".Fleetsim-files"] {
        assert!(matches!(folder.reserve(&[name]), Err(FolderError::BadName(_))), "{name:?}");
        assert!(matches!(read(dir.path(), name), Err(FolderError::BadName(_))), "{name:?}");
    }
}

#[test]
fn a_tampered_list_removes_nothing() {
    for list in [CURRENT, NEXT] {
        let parent = tempdir().unwrap();
        let (dir, outside) = (parent.path().join("out"), parent.path().join("outside"));
        fs::create_dir_all(dir.join("empty")).unwrap();
        fs::write(&outside, "own").and_then(|()| fs::write(dir.join("notes"), "own")).unwrap();
        let right = fingerprint(&outside).unwrap();
        let lines = format!(
            "notes\n00000000:3 notes\n0:0 empty/a\n{right} ../outside\n{right} {}\n",
            outside.display()
        );
        fs::write(dir.join(list), [lines.as_bytes(), b"\xff\0 \n \n"].concat()).unwrap();
        run(&dir, &[]).unwrap();
        assert_eq!(tree(parent.path()), "out/.fleetsim-files out/empty out/notes=own outside=own");
    }
}

#[cfg(unix)]
#[test]
fn links_are_neither_followed_nor_replaced() {
    for (link, target) in [
        ("a.csv", "a.csv"),
        ("b.csv", "missing"),
        ("charts", "charts"),
        ("inputs", "inputs"),
        (LOCK, "missing"),
        (CURRENT, CURRENT),
        (NEXT, CURRENT),
        (STAGING, "charts"),
    ] {
        let (dir, elsewhere) = (with_old_results(), with_old_results());
        let path = dir.path().join(link);
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        std::os::unix::fs::symlink(elsewhere.path().join(target), &path).unwrap();
        // The new results have no inputs, so that link is not in their way.
        assert_eq!(is_foreign(run(dir.path(), NEW), link), link != "inputs", "{link}");
        assert!(path.is_symlink(), "{link}");
        assert_eq!(tree(elsewhere.path()), OLD_TREE, "{link}");
    }
}
