//! The common and combined log formats of nginx and Apache.

/// The time and the client of `[vhost] client ident user [time] "request" …`.
pub(super) fn entry(line: &str) -> Option<(&str, &str)> {
    // A user's name may hold spaces and brackets, but servers escape any quote in it.
    let mut quotes = memchr::memchr_iter(b'"', line.as_bytes());
    let before_request = quotes.find_map(|quote| line[..quote].strip_suffix("] "))?;
    let (fields, time) = before_request.rsplit_once('[')?;
    let mut fields = fields.split_ascii_whitespace();
    let (first, second, _) = (fields.next()?, fields.next()?, fields.next()?);
    let client = match first.strip_suffix(',') {
        // A list of forwarding proxies starts with the client.
        Some(forwarded_for) => forwarded_for,
        None if second != "-" && fields.next().is_some() => second.trim_end_matches(','),
        None => first,
    };
    Some((time, client))
}
