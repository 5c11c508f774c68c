//! A scenario as editors save it gives the clean file's result, or a message that names the cause.

use super::*;

const CLEAN: &str = "title = \"Café\"\ndescription = \"\"\"\nTwo\nlines\"\"\"\n";

#[test]
fn encodings_and_line_endings_change_nothing() {
    let clean = format!("{CLEAN}{SMALL}");
    let desk = Desk::with(&clean);
    let expected = desk.run("validate s.toml").stdout;
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        clean.replace('\n', "\r").into_bytes(),
        clean.trim_end().into(),
    ] {
        desk.write("s.toml", bytes);
        assert_eq!(desk.run("validate s.toml").stdout, expected);
    }
    desk.write("s.toml", clean.chars().map(|c| c as u8).collect::<Vec<_>>());
    assert_refused(&desk, "validate s.toml", &["line 1", "save the file as UTF-8"]);
}

#[test]
fn a_slip_from_pasting_or_from_another_locale_is_named() {
    for (line, fix) in [
        ("seed\u{a0}= 2", "invisible U+00A0"),
        ("\u{200b}seed = 2", "invisible U+200B"),
        ("```toml", "Markdown fence"),
        ("title = “Fleet”", "straight quotes"),
        ("seed = 10,000", "no comma"),
        ("fleet.other.size = 10.000", "write 10 or 10000"),
        ("source.other.limit.quota = { kind = 'fixed-window', rate = '5.000/h' }", "5 or 5000"),
        (r#"fleet.other.names_file = "C:\data\hosts.txt""#, "single quotes"),
    ] {
        let desk = Desk::with(&format!("{SMALL}{line}"));
        let arguments = "validate s.toml --set poll.fleet=agents --set poll.target=api";
        assert_refused(&desk, arguments, &["s.toml:6:", fix]);
    }
    let desk = Desk::with(SMALL);
    assert_refused(&desk, "compare s.toml --vary size=1..5.000", &["write 5 or 5000"]);
    // Where a fraction makes sense, the point is a decimal one.
    desk.run("validate s.toml --set growth=2.000 --set error_rate=1.000 --set size=1e3");
}
