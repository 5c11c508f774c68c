//! Files as people save them give what a clean file gives, or a message with the line and cause.

mod tools;

use super::Rates;
use super::{Columns, Inventory, Replay, Room, parse_timestamp, read_text};
use crate::random::Key;

/// 2026-01-31T14:00:00Z.
const ORIGIN: u64 = 1_769_868_000_000_000_000;

fn list(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let inventory = Inventory::parse(bytes.as_ref(), None, None, &Room::new(u64::MAX, 0))?;
    Ok(inventory.names.iter().collect::<Vec<_>>().join(" "))
}

/// Each host as `name/key`.
fn hosts(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let Inventory { names, keys, .. } = Inventory::parse(
        bytes.as_ref(),
        Some("host_name"),
        Some("token"),
        &Room::new(u64::MAX, 0),
    )?;
    let keys = keys.unwrap();
    let pair = |(name, key): (&str, &u32)| format!("{name}/{}", keys.names.get(*key as usize));
    Ok(names.iter().zip(&keys.of_instance).map(pair).collect::<Vec<_>>().join(" "))
}

/// Each arrival as `seconds@client`, with wall-clock times counted from `ORIGIN`.
fn replay(bytes: impl AsRef<[u8]>, instance: Option<&str>) -> Result<String, String> {
    let replay = Replay::parse(
        bytes.as_ref(),
        Columns { instance, ..Columns::USUAL },
        &Room::new(u64::MAX, 0),
    )?;
    let arrivals = replay.arrivals.iter().map(|arrival| {
        let nanos = i128::from(arrival.nanos) - i128::from(ORIGIN) * i128::from(replay.absolute);
        let client = replay.instances.as_ref().map(|names| names.get(arrival.instance as usize));
        format!("{}{}", nanos as f64 / 1e9, client.map(|c| format!("@{c}")).unwrap_or_default())
    });
    Ok(arrivals.collect::<Vec<_>>().join(" "))
}

fn times(text: &str) -> Result<String, String> {
    replay(text, None)
}

/// The file with each line end, in each encoding.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let encodings = |text: String| {
        let marked = format!("\u{feff}{text}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into(), text.into()]
    };
    ["\n", "\r\n", "\r"].into_iter().flat_map(|end| encodings(text.replace('\n', end))).collect()
}

#[track_caller]
fn assert_read(read: impl Fn(&[u8]) -> Result<String, String>, files: &[&str], expected: &str) {
    for file in files {
        for bytes in as_saved(file) {
            assert_eq!(read(&bytes).as_deref(), Ok(expected), "{file:?}");
        }
    }
}

#[track_caller]
fn assert_refused(read: impl Fn(&[u8]) -> Result<String, String>, cases: &[(&str, &str)]) {
    for (file, start) in cases {
        for bytes in as_saved(file) {
            let result = read(&bytes);
            assert!(result.as_ref().is_err_and(|e| e.starts_with(start)), "{file:?}: {result:?}");
        }
    }
}

#[test]
fn a_list_keeps_its_order_case_and_duplicates() {
    let files = [
        "Web-2\nzürich\nWeb-2\n",
        "Web-2\nzürich\nWeb-2",
        "\n  Web-2 \t\n\n \nzürich\u{a0}\n\u{200b}Web-2\n\n\u{1a}",
        "# all of them\nWeb-2\n#retired-1\nzürich\n\u{feff}Web-2\n",
        "sep=,\n\"Web-2\"\n'zürich'\n“Web-2”\n",
    ];
    assert_read(|bytes| list(bytes), &files, "Web-2 zürich Web-2");
}

#[test]
fn a_list_refuses_what_is_not_a_name() {
    let cases = [
        ("# none yet\n", "there are no names"),
        ("\nComputerName\na\n", "line 2: \"ComputerName\" looks like a header"),
        ("```text\na\n```\n", "line 1: this is a Markdown code fence"),
        ("a,x\nb,y\n", "line 1: \"a,x\" has several columns"),
        ("a\n10.0.0.1 b\n", "line 2: \"10.0.0.1 b\" has a space"),
        ("a\n----\n", "line 2: \"----\" is not one host's name"),
        ("a\n#N/A\n", "line 2: \"#N/A\" is not one host's name"),
        ("web[01:20]\n", "line 1: \"web[01:20]\" is not one host's name"),
        ("a\u{ad}b\n", "line 1: \"a\\u{ad}b\" has an invisible character"),
    ];
    assert_refused(|bytes| list(bytes), &cases);
}

#[test]
fn a_table_reads_the_same_in_any_layout() {
    let files = [
        "host_name,token\na,x\nb,y\nc,x\n",
        "token;host_name\nx;a\ny;b\nx;c",
        "Host Name\tTOKEN\na\tx\nb\ty\nc\tx\n",
        "host_name | token\na | x\nb | y\nc | x\n",
        "sep=;\nhost_name;token\na;x\nb;y\nc;x\n",
        "#TYPE Selected.Host\n\"HostName\",\"Token\"\n\"a\",\"x\"\n\"b\",\"y\"\n\"c\",\"x\"\n",
        "Inventory,\nhost_name,token\na,x\nb,y\nc,x\n",
        "Host name,\n,\nhost_name,token,\na,x,\n,,\n \nb,y,\nc,x,\n,,\n",
        "# host name, token\nExported:,today\nhost_name,token\na,x\n# moved\nb,y\nc,x\n",
        "host_name, token\n a , \"x\"\nb, y\nc, x\n",
        "#,host_name,token,\"long\nnote\"\n#1,a,x,\"one,\n\ntwo\n\"\n#2,b,y\n#3,c,x,5\" disk\n",
        "host_name,token\na,x\n#TYPE Host\n\u{feff}Host_Name,Token\nb,y\nc,x\n",
    ];
    assert_read(|bytes| hosts(bytes), &files, "a/x b/y c/x");
}

#[test]
fn a_table_names_the_line_of_a_fault() {
    let cases = [
        ("\n", "the file is empty"),
        ("host_name,token\n", "there are no names"),
        ("Title\n\nname;token\na;x\n", "line 3: no column \"host_name\" in \"name, token\""),
        ("host_name,token,token\na,x,y\n", "line 1: several columns are called \"token\""),
        ("alpha,x\nhost_name,token\nzulu,y\n", "line 1: this looks like data"),
        ("host_name,token\n\n\na,x\n\nb,\n", "line 6: nothing in column \"token\""),
        ("host_name,token,n\na,x,\"1\n2\"\n,y,\"3\n4\"", "line 4: nothing in column \"host_name\""),
        ("host_name,token\na,x,y", "line 2: \"y\" is beyond the header's last column"),
        ("host_name,token,n\n\na,x,\"5\nb,y,6\n", "line 3: a quote opens here"),
        ("host_name,token\na,x\nTotal,1\n", "line 3: \"Total\" is not one host's name"),
        ("host_name,token\na,x\ntoken,host_name\ny,b\n", "line 3: this header has its columns"),
    ];
    assert_refused(|bytes| hosts(bytes), &cases);
}

#[test]
fn a_lone_column_does_not_swallow_a_second() {
    let error = Inventory::parse(&b"host\na,x\n"[..], Some("host"), None, &Room::new(u64::MAX, 0))
        .unwrap_err();
    assert!(error.starts_with("line 2: \"a,x\" is not one host's name"), "{error}");
}

#[test]
fn rows_past_the_head_are_read_and_counted() {
    let file = format!("host_name,token,n\n{}", "a,x,\"1\n2\"\n".repeat(20_000));
    assert_read(|bytes| hosts(bytes), &[&file], &["a/x"; 20_000].join(" "));
    assert_refused(|bytes| hosts(bytes), &[(&(file + "b\n"), "line 40002: nothing in column")]);
}

#[test]
fn another_encoding_matters_only_in_the_cells_that_are_used() {
    assert_eq!(hosts(b"host_name,token,site\na,x,Z\xfcrich\n").as_deref(), Ok("a/x"));
    for (bytes, start) in [
        (&b"a\nz\xfcrich\n"[..], "line 2: \"z\u{fffd}rich\" is not UTF-8"),
        (b"a\0\n\0b\0\n\0", "line 1: this is not UTF-8"),
        (b"PK\x03\x04\0\0", "line 1: this is not UTF-8"),
    ] {
        assert!(list(bytes).is_err_and(|error| error.starts_with(start)), "{:?}", list(bytes));
    }
}

#[test]
fn a_whole_file_is_decoded_or_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("fleet.toml");
    let refused = |why| read_text(&path, 9).unwrap_err().contains(&format!("fleet.toml: {why}"));
    assert!(refused("cannot read the file"));
    for bytes in as_saved("a = 'é'\n") {
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(read_text(&path, 9).as_deref(), Ok("a = 'é'\n"));
    }
    for (bytes, why) in [(&b"a\n\xe9"[..], "line 2: this is not"), (b"0123456789", "the file is")] {
        std::fs::write(&path, bytes).unwrap();
        assert!(refused(why), "{why}");
    }
}

#[test]
fn seconds_are_read_with_either_decimal_mark() {
    let files = [
        "time\n0.5\n1.25\n1234.5\n",
        "time\n1234.5\n.5\n+1.250\n",
        "time\n1,250\n0,5\n1234,5\n",
        "n;Time\na;1,250\nb;1.234,5\nc;0,5\n",
        "time;n\n1.250;a\n0.5;b\n1'234.5;c\n",
        "time,n\n5e-1,a\n1.2499999999999998,b\n\"1,234.5\",c\n",
        "# time\n0,5\n1,25\n1\u{a0}234,5\n",
    ];
    assert_read(|bytes| replay(bytes, None), &files, "0.5 1.25 1234.5");
}

#[test]
fn a_unix_time_is_exact_in_any_unit() {
    for (text, nanos) in [
        ("1769868000", 0),
        ("1769868000.123456789", 123_456_789),
        ("1769868000123", 123_000_000),
        ("1769868000123456", 123_456_000),
        ("1769868000123456789", 123_456_789),
        ("1.769868000123e9", 123_000_000),
    ] {
        let log = Replay::parse(
            format!("time_ms\n{text}").as_bytes(),
            Columns { time: "time_ms", ..Columns::USUAL },
            &Room::new(u64::MAX, 0),
        )
        .unwrap();
        assert_eq!(log.arrivals[0].nanos, ORIGIN + nanos, "{text}");
        assert_eq!((log.absolute, log.whole_seconds), (true, nanos == 0), "{text}");
    }
}

#[test]
fn every_spelling_of_an_instant_agrees() {
    for text in [
        "2026-01-31T14:00:00Z",
        " 2026-01-31 14:00 ",
        "2026-01-31T19:30:00+05:30",
        "2026-01-31 09:00:00 -0500",
        "2026-01-31 15:00:00.000 +0100 CET",
        "2026-01-31 14:00:00,000 UTC",
        "20260131T140000Z",
        "2026/01/31 14:00:00",
        "31/Jan/2026:06:00:00 -0800",
        "31.01.2026 14:00:00",
        "31/01/2026 14:00",
        "1/31/2026 2:00:00\u{202f}PM",
        "Feb 1, 2026 12:00:00 AM +10:00",
        "Sat, 31 Jan 2026 14:00:00 GMT",
        "Sat Jan 31 14:00:00 UTC 2026",
        "January 31, 2026 @ 14:00:00.000",
    ] {
        assert_eq!(parse_timestamp(text), Ok(ORIGIN), "{text}");
    }
}

#[test]
fn a_doubtful_instant_is_refused() {
    for (text, why) in [
        ("03/04/2026 14:00", "may have the day or the month first"),
        ("31/01/26 14:00", "is not a date and time"),
        ("2026-01-31 14:00:00 CST", "is not a date and time"),
        ("2026-01-31T14:00:00[Europe/Paris]", "is not a date and time"),
        ("2026-02-30T14:00:00Z", "is not a date and time"),
        ("1/31/2026 14:00 PM", "is not a date and time"),
        ("14:00:00", "is not a date and time"),
        ("1969-12-31T23:59:59Z", "is outside the years"),
    ] {
        assert!(parse_timestamp(text).is_err_and(|error| error.contains(why)), "{text}");
    }
}

#[test]
fn one_clear_date_settles_the_order_of_all() {
    for file in [
        "time\n01/02/2026 14:00:00\n31/01/2026 14:00:00\n",
        "time\n2/1/2026 14:00:00\n1/31/2026 14:00:00\n",
        "time\n1/31/2026 14:00\n2/1/2026 14:00\n",
    ] {
        assert_eq!(times(file).as_deref(), Ok("0 86400"), "{file}");
    }
}

#[test]
fn times_that_could_be_misread_are_refused() {
    let cases = [
        ("time\n", "there are no rows"),
        ("time\n\n03/04/2026 14:00:00\n", "line 3: \"03/04/2026 14:00:00\" may have the day or"),
        ("time\n31/01/2026\n01/30/2026\n", "line 3: \"01/30/2026\" differs from line 2"),
        ("time\n1\n1,234\n", "line 3: \"1,234\" may have decimals or thousands"),
        ("time;n\n1.234;a\n", "line 2: \"1.234\" may have decimals or thousands"),
        ("time\n0.5\n1,5\n", "line 3: \"1,5\" differs from line 2"),
        ("time\n5\n1769868000\n", "line 3: \"1769868000\" mixes wall-clock times"),
        ("time\n-1\n", "line 2: \"-1\" is negative"),
        ("time\n1.76987E+09\n", "line 2: \"1.76987E+09\" has lost digits"),
        ("time\n20260131140000\n", "line 2: \"20260131140000\" is neither seconds"),
        ("time\n46053.583333\n46053.583345\n", "line 2: the times look like a spreadsheet's"),
        ("time\n1/31/2026 14:00\n1/31/2026 14:00\n", "line 2: the times have no seconds"),
        ("time\n1970-01-01T00:00:05Z\n", "line 2: \"1970-01-01T00:00:05Z\" is before 1980"),
        ("time\n1\nNaN\n", "line 3: \"NaN\" is not a date and time"),
        ("2026-01-31 14:00:00\ntime\n", "line 1: this looks like data"),
    ];
    assert_refused(|bytes| replay(bytes, None), &cases);
    let error = Replay::parse(
        &b"Time (ms)\n250\n"[..],
        Columns { time: "time_ms", ..Columns::USUAL },
        &Room::new(u64::MAX, 0),
    )
    .unwrap_err();
    assert!(error.starts_with("line 2: the column's name says that these are not seconds"));
}

#[test]
fn arrivals_are_sorted_and_ties_keep_their_order() {
    let file = "time,who\n2,b\n1,c\n2,a\n1,b\n";
    assert_eq!(replay(file, Some("who")).as_deref(), Ok("1@c 1@b 2@b 2@a"));
    let log = Replay::parse(file.as_bytes(), Columns::USUAL, &Room::new(u64::MAX, 0)).unwrap();
    assert_eq!((log.instances, log.absolute, log.whole_seconds), (None, false, false));
}

#[test]
fn an_access_log_gives_times_and_clients() {
    let second = "10.0.0.2 - - [31/Jan/2026:15:00:01 +0100] \"GET / HTTP/1.1\" 200 5";
    for start in [
        "::1 - -",
        "::1 - ann [ops] lee",
        "::1 - \"\"",
        "example.com:443 ::1 - -",
        "::1, 10.1.1.1, 10.2.2.2 - -",
        "web-1  | ::1 - -",
        "Jan 31 14:00:00 edge nginx[7]: ::1 - -",
    ] {
        let first =
            format!("{start} [31/Jan/2026:14:00:00 +0000] \"GET /?f=a,time,b\" 429 0 \"-\"");
        let files = [format!("{first}\n\n{second}"), format!("{second}\n{first}\n")];
        assert_read(|bytes| replay(bytes, None), &[&files[0], &files[1]], "0@::1 1@10.0.0.2");
    }
    let (cut_start, cut_end) = (format!("200 5\n{second}"), format!("{second}\n\n10.0.0.2 - - [3"));
    let cases = [(&*cut_start, "line 1: \"200 5\" is not in the common"), (&cut_end, "line 3: ")];
    assert_refused(|bytes| replay(bytes, None), &cases);
}

#[test]
fn no_bytes_cause_a_panic() {
    const SAMPLES: [&str; 5] = [
        "Title\ntime,who\n0.5,a\n\"1,234.5\",\"b\nc\"\n1e3,é\n",
        "sep=;\ntime;who\n1.769.868.000,5;a\n1769868000123456789;b\n",
        "time\twho\n2026-01-31T14:00:00.5+05:30\ta\nSat Jan 31 2:00:00 PM UTC 2026\tb\n",
        "time|who\n01/02/2026 14:00:00,5 -0100|a\n13/02/2026 23:59|b\n",
        "h:80 ::1, b - u [31/Jan/2026:14:00:00 +0000] \"GET /\" 200\n",
    ];
    let pieces: Vec<_> = "\" , ; : . - + e e127 e-128 [ ] \n \r \t # é ’ \u{feff} 0 99999999999"
        .split(' ')
        .chain([" "])
        .collect();
    let mut draws = Key::new(1, 0).draws();
    let mut below = |bound: usize| draws.below(bound as u64) as usize;
    for sample in SAMPLES.iter().cycle().take(2_000) {
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..=below(4) {
            let (at, noise) = (below(bytes.len() + 1), [below(256) as u8]);
            let piece = pieces.get(below(pieces.len() + 4)).map_or(&noise[..], |p| p.as_bytes());
            bytes.splice(at..bytes.len().min(at + below(4)), piece.iter().copied());
        }
        let _ = list(&bytes);
        let _ = Inventory::parse(&bytes[..], Some("who"), Some("time"), &Room::new(u64::MAX, 0));
        if let Ok(log) = Replay::parse(
            &bytes[..],
            Columns { instance: Some("who"), ..Columns::USUAL },
            &Room::new(u64::MAX, 0),
        ) {
            assert!(!log.arrivals.is_empty() && log.arrivals.is_sorted_by_key(|a| a.nanos));
        }
        for cell in String::from_utf8_lossy(&bytes).split(['\n', '\t', '|']) {
            let _ = parse_timestamp(cell);
        }
    }
}

fn rates(bytes: impl AsRef<[u8]>, column: Option<&str>) -> Result<Vec<(u64, f64)>, String> {
    let table = Rates::parse(bytes.as_ref(), None, column, None, &Room::new(u64::MAX, 0))?;
    Ok(table
        .rows
        .iter()
        .map(|(time, rate)| ((time - table.rows[0].0) / 1_000_000_000, *rate))
        .collect())
}

#[test]
fn a_table_of_rates_is_read_as_each_tool_writes_it() {
    let locust = "Timestamp,User Count,Type,Name,Requests/s\n1773738000,7,GET,/a,1\n\
                  1773738000,7,,Aggregated,2.5\n1773738060,7,,Aggregated,1200\n";
    for (text, column) in [
        ("\"Time\",\"api\"\n2026-03-17 09:00:00,2.5\n2026-03-17 09:01:00,1200\n", None),
        (
            "sep=,\nTime,api\n2026-03-17 09:01:00,1.2K req/s\n2026-03-17 09:00:00,150 req/min\n",
            None,
        ),
        ("Load last week\n\nTIME;api;db\n0;2,5;1\n\n60;1.200;1\n", Some("api")),
        (locust, Some("Requests/s")),
        (&locust.to_uppercase(), None),
        (&locust.to_lowercase().replace(' ', "_"), None),
    ] {
        for saved in as_saved(text) {
            assert_eq!(rates(saved, column), Ok(vec![(0, 2.5), (60, 1200.0)]), "{text}");
        }
    }
}

#[test]
fn a_table_of_rates_that_is_in_doubt_is_refused_with_the_cause() {
    for (text, cause) in [
        ("time,a,b\n0,1,2\n1,1,2\n", "set `column`"),
        ("time;a\n0;1,200\n1;3\n", "line 2: \"1,200\" may have decimals or thousands"),
        ("time,a\n0,1\n1,-1\n", "line 3: \"-1\" is not a number"),
        ("time,a\n0,1\n1,\n", "line 3: nothing in column"),
        ("time,a\n0,1\n0,2\n", "two rows have one time"),
        ("time,a\n0,1\n", "one row"),
        (
            "Timestamp,User Count,Name,Requests/s\n0,7,Aggregated,1\n1,7,Agregated,2\n2,7,Aggregated,3",
            "line 3: no row of this time is named \"Aggregated\"",
        ),
    ] {
        assert!(rates(text, None).is_err_and(|error| error.contains(cause)), "{text}");
    }
}

#[test]
fn a_json_array_is_refused_by_name() {
    let cases = [("[\n  {\n    \"time\": 1\n  }\n]\n", "this is one JSON array")];
    assert_refused(|bytes| replay(bytes, None), &cases);
}
