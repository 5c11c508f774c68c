//! Serves the page on loopback, and answers no other site.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use rayon::ThreadPool;

use super::{Explorer, Question};
use crate::experiment::{Limits, Runner};

/// A question holds up to two scenarios, with JSON's escapes.
const MOST_BYTES: usize = 5 << 20;

pub(crate) struct Server {
    explorer: Explorer,
    page: Bytes,
    pool: ThreadPool,
    limits: Limits,
    port: u16,
    /// What cancels each page's latest question, while that runs.
    running: Mutex<HashMap<u64, Weak<AtomicBool>>>,
}

/// Cancels a run when its request is given up.
struct Canceller(Arc<AtomicBool>);

impl Drop for Canceller {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

type Reply = Response<Full<Bytes>>;

/// Port 0 is any that is free.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

impl Server {
    /// Until the program is stopped.
    pub(crate) fn serve(
        listener: TcpListener,
        explorer: Explorer,
        page: String,
        (pool, limits): (ThreadPool, Limits),
    ) -> io::Result<Infallible> {
        let port = listener.local_addr()?.port();
        let server = Arc::new(Self {
            explorer,
            page: page.into(),
            pool,
            limits,
            port,
            running: Mutex::default(),
        });
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // If files have run out, the next try would fail at once too.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let server = server.clone();
                _ = stream.set_nodelay(true);
                let service =
                    hyper::service::service_fn(move |request| server.clone().respond(request));
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service),
                );
            }
        })
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Infallible> {
        let header = |name: HeaderName| {
            request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
        };
        let is_own = |host: &str| is_own(host, self.port);
        let is_from_page = header(header::ORIGIN)
            .is_none_or(|origin| origin.strip_prefix("http://").is_some_and(is_own));
        if !header(header::HOST).is_some_and(is_own) || !is_from_page {
            return Ok(refusal(StatusCode::FORBIDDEN, "this server answers only its own page"));
        }
        Ok(match (request.method(), request.uri().path()) {
            (&Method::GET, "/") => reply("text/html; charset=utf-8", self.page.clone()),
            // A form on another site cannot send this type.
            (&Method::POST, "/ask") if header(header::CONTENT_TYPE) == Some("application/json") => {
                self.ask(request.into_body()).await
            }
            (&Method::POST, "/ask") => {
                refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send application/json")
            }
            _ => refusal(StatusCode::NOT_FOUND, "the page is at /"),
        })
    }

    async fn ask(self: Arc<Self>, body: Incoming) -> Reply {
        let Ok(body) = Limited::new(body, MOST_BYTES).collect().await else {
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, "a question can be at most 5 MB");
        };
        let question: Question = match serde_json::from_slice(&body.to_bytes()) {
            Ok(question) => question,
            Err(why) => {
                return refusal(StatusCode::BAD_REQUEST, &format!("that is no question: {why}"));
            }
        };
        let canceller = self.begin(question.page);
        let interrupted = canceller.0.clone();
        let work = move || {
            let runner = Runner { interrupted: &interrupted, ..Runner::silent(self.limits) };
            self.pool.install(|| self.explorer.reply(&runner, &question))
        };
        match tokio::task::spawn_blocking(work).await {
            Ok(answer) => reply("application/json", answer.into()),
            Err(_) => refusal(StatusCode::INTERNAL_SERVER_ERROR, "the run failed"),
        }
    }

    /// Cancels what the page asked before.
    fn begin(&self, page: u64) -> Canceller {
        let (own, mut running) =
            (Arc::default(), self.running.lock().unwrap_or_else(PoisonError::into_inner));
        running.retain(|_, flag| flag.strong_count() > 0);
        let earlier = running.insert(page, Arc::downgrade(&own));
        earlier
            .and_then(|flag| flag.upgrade())
            .into_iter()
            .for_each(|flag| flag.store(true, Relaxed));
        Canceller(own)
    }
}

/// Another name for this address is how a site would pass for the page itself.
fn is_own(host: &str, port: u16) -> bool {
    // Browsers leave out the usual port.
    let (name, given) = host.split_once(':').unwrap_or((host, "80"));
    ["127.0.0.1", "localhost"].contains(&name) && given == port.to_string()
}

fn reply(kind: &'static str, body: Bytes) -> Reply {
    let mut reply = Response::new(Full::new(body));
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ];
    reply
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

fn refusal(status: StatusCode, why: &str) -> Reply {
    let mut refusal = reply("text/plain; charset=utf-8", why.to_owned().into());
    *refusal.status_mut() = status;
    refusal
}

#[cfg(test)]
mod tests {
    use super::is_own;

    #[test]
    fn only_port_80_may_be_left_out_of_the_host() {
        assert!(is_own("127.0.0.1", 80) && is_own("localhost:80", 80));
        assert!(!is_own("127.0.0.1", 8080) && !is_own("localhost:80", 8080));
        assert!(!is_own("localhost.example", 80));
    }
}
