//! One request over HTTP, and what its answer means to a client. It follows no redirect, and uses no
//! proxy.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{HeaderMap, Request};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::TokioExecutor;

use crate::outcome::Failure;
use crate::scenario::input::parse_timestamp;
use crate::time::Span;

type Sender = dyn Fn(Request<Full<Bytes>>) -> ResponseFuture + Send + Sync;

/// All instances share its idle connections.
#[derive(Clone)]
pub(super) struct Http {
    send: Arc<Sender>,
    /// The statuses that count as refusals, besides 429.
    refusals: Arc<[u16]>,
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) failure: Option<Failure>,
    /// How long `Retry-After` and `x-ratelimit-reset` ask it to wait.
    pub(super) waits: [Option<Span>; 2],
    /// What the user should hear of.
    pub(super) trouble: Option<String>,
    /// The fault is this machine's, and says nothing of the server.
    pub(super) is_out_of_files: bool,
}

impl Http {
    pub(super) fn new(needs_tls: bool, refusals: &[u16]) -> io::Result<Self> {
        let (mut tcp, builder) = (HttpConnector::new(), Client::builder(TokioExecutor::new()));
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let send: Arc<Sender> = if needs_tls {
            // The library would pass over a file that it cannot read.
            if let Some(Err(why)) = std::env::var_os("SSL_CERT_FILE").map(std::fs::File::open) {
                return Err(io::Error::other(format!("cannot read SSL_CERT_FILE: {why}")));
            }
            #[allow(deprecated, reason = "the other provider adds minutes to the build")]
            let crypto = rustls::crypto::ring::default_provider();
            let tls = HttpsConnectorBuilder::new()
                .with_provider_and_native_roots(crypto)?
                .https_or_http()
                .enable_http1();
            let client = builder.build(tls.wrap_connector(tcp));
            Arc::new(move |request| client.request(request))
        } else {
            let client = builder.build(tcp);
            Arc::new(move |request| client.request(request))
        };
        Ok(Self { send, refusals: refusals.into() })
    }

    pub(super) async fn call(self, request: Request<Full<Bytes>>) -> Answer {
        let (head, mut body) = match (self.send)(request).await {
            Ok(response) => response.into_parts(),
            Err(error) if error.is_connect() => {
                return broken(Failure::Unreachable, "found no connection", &error);
            }
            Err(error) => return broken(Failure::Glitch, "lost their connection", &error),
        };
        while let Some(frame) = body.frame().await {
            if let Err(error) = frame {
                return broken(Failure::Glitch, "lost their connection", &error);
            }
        }
        let status = head.status.as_u16();
        let failure = match status {
            _ if status == 429 || self.refusals.contains(&status) => Some(Failure::Refused),
            200..300 | 304 => None,
            500.. => Some(Failure::Error),
            _ => Some(Failure::Fatal),
        };
        let trouble = match (status, failure) {
            (300..400, Some(Failure::Fatal)) => Some(format!("got {status}, a redirect, which is not followed and counts as fatal")),
            (503, Some(Failure::Error)) => Some("got 503, which counts as an error: if it is how the server refuses, add --refusal 503".into()),
            (_, Some(Failure::Fatal)) => Some(format!("got {status}, which counts as fatal")),
            _ => None,
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into();
        let waits =
            if failure == Some(Failure::Refused) { waits(&head.headers, now) } else { [None; 2] };
        let is_unread = failure == Some(Failure::Refused)
            && head.headers.contains_key("retry-after")
            && waits[0].is_none();
        let trouble = trouble.or(is_unread.then(|| {
            "got a Retry-After that is neither seconds nor a date, and so no hint".into()
        }));
        Answer { failure, waits, trouble, is_out_of_files: false }
    }
}

fn broken(failure: Failure, what: &str, error: &(dyn Error + 'static)) -> Answer {
    /// ENFILE and EMFILE, which have no kind of their own.
    const OUT_OF_FILES: [i32; 2] = [23, 24];
    let cause =
        std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    let code = cause.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error);
    let fixes = [
        ("UnknownIssuer", "; name the file of its authority in SSL_CERT_FILE"),
        ("CaUsedAsEndEntity", "; a self-signed certificate needs basicConstraints=CA:FALSE"),
        ("InvalidContentType", "; if the server has no TLS, use http://"),
    ];
    let cause = cause.to_string();
    let fix = fixes.iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, fix)| fix);
    Answer {
        failure: Some(failure),
        trouble: Some(format!("{what}: {cause}{fix}")),
        is_out_of_files: cfg!(unix) && code.is_some_and(|code| OUT_OF_FILES.contains(&code)),
        ..Answer::default()
    }
}

/// `now` is the Unix time. A reset is one too, in seconds or milliseconds, or else a wait.
fn waits(headers: &HeaderMap, now: Span) -> [Option<Span>; 2] {
    let wait = |name: &str| {
        let text = headers.get(name)?.to_str().ok()?;
        Some(match text.trim().parse::<f64>() {
            Ok(seconds @ 0.0..1e9) => Span::from_secs(seconds),
            Ok(unix @ 1e9..1e12) => Span::from_secs(unix) - now,
            Ok(millis @ 1e12..1e15) => Span::from_secs(millis / 1000.0) - now,
            _ => Span(parse_timestamp(text).ok()?) - now,
        })
    };
    ["retry-after", "x-ratelimit-reset"].map(|name| Some(wait(name)?.min(Span::LONGEST)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_is_read_in_each_of_its_spellings() {
        let wait = |text: &str| {
            let headers =
                HeaderMap::from_iter([("retry-after".parse().unwrap(), text.parse().unwrap())]);
            waits(&headers, Span::secs(1_769_868_000))[0].map(|wait| wait.as_secs().round())
        };
        for text in ["7", "Sat, 31 Jan 2026 14:00:07 GMT", "1769868007", "1769868007000"] {
            assert_eq!(wait(text), Some(7.0), "{text}");
        }
        assert_eq!(["1769867000", "-1", "soon", "NaN"].map(wait), [Some(0.0), None, None, None]);
    }
}
