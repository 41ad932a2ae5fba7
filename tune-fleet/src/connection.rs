//! A connection to the server for code that blocks. A thread of its own keeps it alive meanwhile.

use std::fmt::Display;
use std::net::ToSocketAddrs;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr, jetstream};
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tune_core::{Error, Result};

use crate::credentials;

pub const DEFAULT_SERVER: &str = "nats://127.0.0.1:4222";
const CONNECTING_TIMEOUT: Duration = Duration::from_secs(6);
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Why a request failed.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What tasks share with the thread that blocks.
#[derive(Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    pub fn get(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Stops its task when it is dropped.
pub struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub struct Connection {
    pub client: Client,
    pub jetstream: jetstream::Context,
    /// The address as it was typed, which holds no secret.
    pub server: String,
    address: ServerAddr,
    /// A server answers a forbidden request with silence, and complains apart from it.
    complaint: Shared<Option<String>>,
    runtime: Runtime,
}

impl Connection {
    pub fn open(server: &str) -> Result<Self> {
        if server.contains('@') {
            let remedy = credentials::REMEDY;
            return Err(Error::new(format!("`server` must not hold credentials, since it is shown; {remedy}")));
        }
        let address: ServerAddr = server.parse().map_err(|_| {
            Error::new(format!("`server` cannot be {server:?}; write `nats://HOST:PORT` or `tls://HOST:PORT`"))
        })?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let (runtime, complaint) = (runtime.map_err(Error::new)?, Shared::default());
        let latest = complaint.clone();
        let options = credentials::identified()?.event_callback(move |event| {
            if let Event::ServerError(error) = event {
                *latest.get() = Some(error.to_string());
            }
            std::future::ready(())
        });
        let client = runtime.block_on(connect(options, &address)).map_err(|cause| refusal(server, &cause))?;
        if !client.server_info().jetstream {
            return Err(Error::new(format!("the server at {server} has no JetStream; start it with `--jetstream`")));
        }
        let mut jetstream = runtime.block_on(async { jetstream::new(client.clone()) });
        jetstream.set_timeout(REQUEST_TIMEOUT);
        Ok(Self { client, jetstream, server: server.to_owned(), address, complaint, runtime })
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Like [`Self::wait`], for what would wait for ever while the server is away.
    pub fn briefly<T>(
        &self,
        future: impl Future<Output = std::result::Result<T, Cause>>,
    ) -> std::result::Result<T, Cause> {
        self.wait(async { tokio::time::timeout(REQUEST_TIMEOUT, future).await? })
    }

    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(self.runtime.spawn(future).abort_handle())
    }

    pub fn is_up(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    /// How often it has connected, reconnections included.
    pub fn connections(&self) -> u64 {
        self.client.statistics().connects.load(Relaxed)
    }

    pub fn take_complaint(&self) -> Option<String> {
        self.complaint.get().take()
    }

    pub fn error(&self, action: &str, cause: impl Display) -> Error {
        let server = &self.server;
        Error::new(match self.take_complaint() {
            Some(complaint) => {
                format!("cannot {action} at {server}: {complaint}; use credentials with a client's rights")
            }
            None if self.is_up() => format!("cannot {action} at {server}: {cause}; see the server's log"),
            None => format!("lost the server at {server}; start it again, and run the same command to resume"),
        })
    }

    pub fn is_on_loopback(&self) -> bool {
        let addresses = (self.address.host(), self.address.port()).to_socket_addrs();
        addresses.is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()))
    }

    /// Tries to connect without credentials, since a server that asks for them may have a user for those without.
    ///
    /// Only a refusal counts as no. A server that is full, slow or away has not said, which is an error.
    pub fn admits_anyone(&self) -> Result<bool> {
        match self.wait(connect(credentials::anonymous()?, &self.address)) {
            Ok(_) => Ok(true),
            Err(cause) if refuses_credentials(&cause) || is_about_certificates(&cause) => Ok(false),
            Err(cause) => Err(Error::new(format!(
                "cannot tell whether the server at {} lets anyone in, since a second connection failed: {cause}; \
                 allow the worker two connections, or connect through loopback",
                self.server
            ))),
        }
    }
}

async fn connect(options: ConnectOptions, address: &ServerAddr) -> std::result::Result<Client, ConnectError> {
    let options = options.request_timeout(Some(REQUEST_TIMEOUT)).ping_interval(REQUEST_TIMEOUT);
    let options = options.reconnect_delay_callback(|tries| if tries > 1 { RETRY_PAUSE } else { Duration::ZERO });
    let connected = tokio::time::timeout(CONNECTING_TIMEOUT, options.connect(address)).await;
    connected.unwrap_or_else(|_| Err(ConnectErrorKind::TimedOut.into()))
}

fn refuses_credentials(cause: &ConnectError) -> bool {
    matches!(cause.kind(), ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation)
}

/// TLS 1.3 tells of a refused certificate after the handshake, so that is no error of the kind `Tls`.
fn is_about_certificates(cause: &ConnectError) -> bool {
    cause.to_string().to_lowercase().contains("certificate")
}

fn refusal(server: &str, cause: &ConnectError) -> Error {
    Error::new(match cause.kind() {
        _ if refuses_credentials(cause) => {
            format!("the server at {server} refuses these credentials; {}", credentials::REMEDY)
        }
        kind if kind == ConnectErrorKind::Tls || is_about_certificates(cause) => {
            format!(
                "cannot set up TLS with {server}: {cause}; name its authority in `NATS_CA`, and any certificate of yours \
             in `NATS_CERT` and `NATS_KEY`"
            )
        }
        _ => format!("cannot reach a NATS server at {server}: {cause}; correct `server`, or run `cargo tune fleet up`"),
    })
}
