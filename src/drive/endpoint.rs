//! Where requests go, and what they say. Headers, bodies and paths may hold secrets, so none of them
//! is ever shown or stored.

use std::fmt::Write;
use std::net::IpAddr;
use std::str::FromStr;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue, USER_AGENT};
use hyper::{Method, Request, Uri};

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(super) source: Option<String>,
    url: String,
    /// The scheme, the host and the port.
    pub(crate) origin: String,
    pub(crate) is_loopback: bool,
}

fn filled(text: &str, instance: &str, key: &str) -> String {
    let pieces: Vec<String> =
        text.split("{instance}").map(|piece| piece.replace("{key}", key)).collect();
    pieces.join(instance)
}

fn percent_encoded(text: &str) -> String {
    text.bytes().fold(String::new(), |mut all, byte| {
        match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            true => all.push(byte.into()),
            false => _ = write!(all, "%{byte:02X}"),
        }
        all
    })
}

/// `SOURCE=URL`, or the URL alone.
impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let named = text.split_once('=').filter(|(source, _)| !source.contains("://"));
        let (source, url) =
            named.map_or((None, text), |(source, url)| (Some(source.trim().to_owned()), url));
        let [uri, other] =
            ["a", "b"].map(|name| filled(url.trim(), name, name).parse::<Uri>().ok());
        let uri = uri.filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some_and(|host| !host.is_empty())
        });
        let Some((uri, authority)) = uri.as_ref().and_then(|uri| Some((uri, uri.authority()?)))
        else {
            return Err("expected SOURCE=URL, with a URL such as http://127.0.0.1:8080/item");
        };
        if other.as_ref().and_then(Uri::authority) != Some(authority) {
            return Err(
                "{instance} and {key} cannot stand in the host: use the path, the query or a header",
            );
        } else if filled(url, "", "").contains('{') {
            return Err("only {instance} and {key} are filled in: write any other brace as %7B");
        } else if authority.as_str().contains('@') {
            return Err("a URL cannot hold a user or a password: use --header 'Authorization: …'");
        } else if authority.port_u16().is_none() && authority.as_str() != authority.host() {
            return Err("the port is not a number up to 65535");
        }
        let host = authority.host().trim_matches(['[', ']']);
        Ok(Self {
            source,
            url: url.trim().to_owned(),
            origin: format!("{}://{authority}", uri.scheme_str().unwrap_or_default()),
            is_loopback: host.eq_ignore_ascii_case("localhost")
                || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        })
    }
}

pub(crate) struct Template {
    method: Method,
    headers: Vec<(HeaderName, String)>,
    body: String,
}

impl Template {
    pub(crate) fn new(
        method: Option<&str>,
        headers: &[String],
        body: Option<&str>,
    ) -> Result<Self, String> {
        let method = method.unwrap_or(if body.is_some() { "POST" } else { "GET" }).to_uppercase();
        let method = method
            .parse()
            .ok()
            .filter(|own| own != Method::CONNECT)
            .ok_or("--method: expected one such as GET, POST or PUT")?;
        let header = |(line, number): (&String, u32)| {
            let (name, value) = line.split_once(':').unwrap_or_default();
            let name = name
                .trim()
                .parse()
                .ok()
                .filter(|_| HeaderValue::from_bytes(value.as_bytes()).is_ok());
            Ok((
                name.ok_or(format!("--header: number {number} is not 'Name: value' on one line"))?,
                value.trim().to_owned(),
            ))
        };
        let mut headers: Vec<(HeaderName, String)> =
            headers.iter().zip(1..).map(header).collect::<Result<_, String>>()?;
        if headers.iter().any(|(name, _)| name == CONTENT_LENGTH) {
            return Err("--header: leave out Content-Length, which follows from --body".into());
        }
        if headers.iter().all(|(name, _)| name != USER_AGENT) {
            headers.push((USER_AGENT, concat!("fleetsim/", env!("CARGO_PKG_VERSION")).into()));
        }
        Ok(Self { method, headers, body: body.unwrap_or_default().to_owned() })
    }

    pub(super) fn request(
        &self,
        to: &Endpoint,
        instance: &str,
        key: &str,
    ) -> hyper::http::Result<Request<Full<Bytes>>> {
        let url = filled(&to.url, &percent_encoded(instance), &percent_encoded(key));
        let mut request = Request::builder().method(&self.method).uri(url);
        for (name, value) in &self.headers {
            request = request.header(name, filled(value, instance, key).as_bytes());
        }
        request.body(filled(&self.body, instance, key).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_of_this_machine_is_loopback() {
        let is_loopback =
            |host| format!("api=http://{host}/a?b=c").parse::<Endpoint>().map(|it| it.is_loopback);
        for host in ["127.0.0.1:80", "127.8.0.9", "[::1]:80", "LocalHost"] {
            assert_eq!(is_loopback(host), Ok(true), "{host}");
        }
        for host in
            ["127.0.0.1.example", "localhost.example", "0.0.0.0", "192.0.2.1", "[2001:db8::1]"]
        {
            assert_eq!(is_loopback(host), Ok(false), "{host}");
        }
        for host in ["127.0.0.1@example.com", "{instance}", "127.0.0.1{key}", "127.0.0.1:99999", ""]
        {
            assert!(is_loopback(host).is_err(), "{host}");
        }
    }

    #[test]
    fn a_name_stays_one_part_of_the_url() {
        let template = Template::new(None, &["X-Key: {key}".into()], Some("{instance}")).unwrap();
        let to = "http://127.0.0.1/{instance}?k={key}".parse().unwrap();
        let request = template.request(&to, "a/{key} é", "b&c").unwrap();
        assert_eq!(request.uri(), "http://127.0.0.1/a%2F%7Bkey%7D%20%C3%A9?k=b%26c");
        assert_eq!(
            (request.method().as_str(), request.headers()["x-key"].as_bytes()),
            ("POST", &b"b&c"[..])
        );
    }
}
