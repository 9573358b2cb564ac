//! `POST /discourse` and `POST /github`: a platform's webhooks, acknowledged once Kafka has their events.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use hashlink::LruCache;
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use crate::contract::{Event, Id, MAX_EVENT_BYTES, Time};
use crate::intake::{Delivery, Platform, is_signed};
use crate::kafka::Sink;
use crate::runtime::Shared;
use crate::telemetry::METRICS;

/// Days of likes and recoveries on a busy forum, in about 10 MB.
const REMEMBERED_DELIVERIES: usize = 100_000;

pub struct Webhooks {
    shared: Arc<Shared>,
    sink: Arc<Sink>,
    /// Bounds the memory that bodies take.
    requests: Semaphore,
    /// When each undated change first came. Its redelivery is dated the same, and so undoes nothing that came since.
    arrivals: Mutex<LruCache<[u8; 32], Time>>,
}

/// The message goes to the sender alone, since it may quote the payload.
struct Failure(StatusCode, String);

fn fail(status: StatusCode, cause: impl ToString) -> Failure {
    Failure(status, cause.to_string())
}

impl Webhooks {
    pub fn new(shared: Arc<Shared>, sink: Arc<Sink>) -> Arc<Self> {
        let requests = Semaphore::new(shared.settings.webhooks.max_requests.into());
        Arc::new(Self { shared, sink, requests, arrivals: Mutex::new(LruCache::new(REMEMBERED_DELIVERIES)) })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        let routes = Platform::BOTH.into_iter().fold(Router::new(), |routes, platform| {
            let service = self.clone();
            let handler = move |request: Request| async move { service.respond(platform, request).await };
            routes.route(&format!("/{}", <&str>::from(platform)), post(handler))
        });
        routes.layer(DefaultBodyLimit::max(self.shared.settings.webhooks.max_body.as_u64() as usize))
    }

    pub fn is_idle(&self) -> bool {
        self.requests.available_permits() == usize::from(self.shared.settings.webhooks.max_requests)
    }

    async fn respond(&self, platform: Platform, request: Request) -> Response {
        let (name, result) = (<&str>::from(platform), self.publish(platform, request).await);
        let outcome = match result {
            Ok(0) => "ignored",
            Ok(_) => "published",
            Err(Failure(StatusCode::UNAUTHORIZED, _)) => "unsigned",
            Err(Failure(StatusCode::SERVICE_UNAVAILABLE, _)) => "unavailable",
            Err(_) => "refused",
        };
        METRICS.webhooks.with_label_values(&[name, outcome]).inc();
        match result {
            Ok(events) => Json(json!({ "events": events })).into_response(),
            Err(Failure(status, cause)) => (status, Json(json!({ "error": cause }))).into_response(),
        }
    }

    /// How many events Kafka took.
    async fn publish(&self, platform: Platform, request: Request) -> Result<usize, Failure> {
        let unavailable = |cause: &str| fail(StatusCode::SERVICE_UNAVAILABLE, cause);
        let _place = self.requests.try_acquire().map_err(|_| unavailable("webhooks.max_requests are under way"))?;
        if self.shared.is_stopping() {
            return Err(unavailable("stopping"));
        }
        let deadline = Instant::now() + self.shared.settings.webhooks.timeout;
        let late = |_| fail(StatusCode::REQUEST_TIMEOUT, "the body took longer than webhooks.timeout");
        let (headers, body) = timeout_at(deadline, self.signed(platform, request)).await.map_err(late)??;
        let events = self.events(platform, &headers, &body).inspect_err(|Failure(status, _)| {
            warn!(?platform, %status, "refused a signed webhook: the platform's list of deliveries shows why");
        })?;
        let sent = timeout_at(deadline, self.sink.send(&events)).await;
        sent.unwrap_or_else(|_| Err(anyhow::anyhow!("no answer within webhooks.timeout"))).map_err(|error| {
            warn!(?platform, "a webhook must be delivered again: {error:#}");
            unavailable("Kafka has not taken the events: deliver this again")
        })?;
        Ok(events.len())
    }

    async fn signed(&self, platform: Platform, request: Request) -> Result<(HeaderMap, Bytes), Failure> {
        let (settings, headers) = (&self.shared.settings.webhooks, request.headers().clone());
        let body = Bytes::from_request(request, &()).await.map_err(|error| match error.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                fail(status, format!("the body is over webhooks.max_body ({})", settings.max_body))
            }
            status => fail(status, error.body_text()),
        })?;
        let (name, signature) = (<&str>::from(platform), platform.headers().signature);
        match text(&headers, signature).zip(platform.secret(settings)) {
            Some((signature, secret)) if is_signed(&body, signature, secret) => Ok((headers, body)),
            _ => Err(fail(StatusCode::UNAUTHORIZED, format!("{signature} is not made with webhooks.{name}.secret"))),
        }
    }

    /// Each event's key and JSON.
    fn events(&self, platform: Platform, headers: &HeaderMap, body: &[u8]) -> Result<Vec<(Id, Vec<u8>)>, Failure> {
        let (names, bad) = (platform.headers(), |cause: String| fail(StatusCode::BAD_REQUEST, cause));
        let event = text(headers, names.event).ok_or_else(|| bad(format!("{} is missing", names.event)))?;
        let arrival = || text(headers, names.delivery).map_or_else(Time::now, |id| self.arrival(id, event, body));
        let delivery =
            Delivery { event, site: names.site.and_then(|name| text(headers, name)), body, arrival: &arrival };
        let events = platform.events(&delivery, &self.shared.settings.webhooks).map_err(|it| bad(format!("{it:#}")))?;
        let encode = |event: Event| match serde_json::to_vec(&event).map_err(|error| bad(error.to_string()))? {
            json if json.len() <= MAX_EVENT_BYTES => Ok((event.question_id, json)),
            _ => Err(fail(StatusCode::PAYLOAD_TOO_LARGE, format!("an event has at most {MAX_EVENT_BYTES} bytes"))),
        };
        events.into_iter().map(encode).collect()
    }

    fn arrival(&self, id: &str, event: &str, body: &[u8]) -> Time {
        let key = Sha256::new().chain_update(format!("{id}\n{event}\n")).chain_update(body).finalize().into();
        let mut arrivals = self.arrivals.lock();
        let at = arrivals.get(&key).copied().unwrap_or_else(Time::now);
        arrivals.insert(key, at);
        at
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
