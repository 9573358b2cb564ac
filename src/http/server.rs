//! Accepts connections, and keeps idle ones from crowding out the health checks.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct ConnectionLimits {
    /// How long a connection may take to send the head of its next request.
    idle_timeout: Duration,
    /// One more closes the oldest, so that a new client is always served.
    max_connections: usize,
}

impl ConnectionLimits {
    const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
    /// With the default `http.max_requests`, this leaves half of the usual 1,024 file descriptors to Kafka and the store.
    const SPARE_CONNECTIONS: usize = 448;

    pub fn new(max_requests: u16) -> Self {
        Self { idle_timeout: Self::IDLE_TIMEOUT, max_connections: usize::from(max_requests) + Self::SPARE_CONNECTIONS }
    }
}

pub async fn serve(mut listener: TcpListener, routes: Router, limits: ConnectionLimits) {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.idle_timeout);
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= limits.max_connections
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let service = TowerToHyperService::new(routes.clone());
        connections.push_back(tokio::spawn(http.serve_connection(TokioIo::new(stream), service)));
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{SocketAddr, TcpStream};

    use super::*;

    /// Bounds a test that is failing anyway.
    const PATIENCE: Duration = Duration::from_secs(60);

    fn start(limits: ConnectionLimits) -> SocketAddr {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, routes) = (listener.local_addr().unwrap(), Router::new().fallback(async || "ok"));
        std::thread::spawn(move || runtime.block_on(serve(listener, routes, limits)));
        address
    }

    fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn read_until_closed(mut stream: TcpStream) -> String {
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    #[test]
    fn silent_half_sent_and_idle_connections_are_closed() {
        let address = start(ConnectionLimits { idle_timeout: Duration::from_millis(500), max_connections: 10 });
        let streams = ["", "GET / HTTP/1.1\r\nHo", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"].map(|text| send(address, text));
        assert_eq!(streams.map(|stream| read_until_closed(stream).ends_with("ok")), [false, false, true]);
    }

    #[test]
    fn a_new_client_takes_the_place_of_the_oldest() {
        let address = start(ConnectionLimits { idle_timeout: 2 * PATIENCE, max_connections: 2 });
        let [oldest, _other] = ["", ""].map(|text| send(address, text));
        assert!(read_until_closed(send(address, "GET / HTTP/1.0\r\n\r\n")).ends_with("ok"));
        assert_eq!(read_until_closed(oldest), "");
    }
}
