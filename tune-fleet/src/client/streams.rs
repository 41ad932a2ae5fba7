//! Makes what the fleet keeps on the server. Only clients do, so workers need no right to.

use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{Config, RetentionPolicy, StorageType};
use async_nats::jetstream::{Context, object_store};

use crate::connection::Cause;
use crate::messages::{MAX_MESSAGE_BYTES, SILENCE};
use crate::names;

/// How long jobs, reports and files wait for whoever comes to take them.
const LIFETIME: Duration = Duration::from_secs(3 * 24 * 3600);
/// A file that is needed for longer is uploaded again.
const FILE_LIFETIME: Duration = Duration::from_secs(6 * 3600);
/// How long a client's consumer may lie unused. Each checkout has its own, and a stream allows only a thousand.
const MAILBOX_LIFETIME: Duration = Duration::from_secs(60);
/// For a message's headers.
const HEADROOM: usize = 1024;

/// Says whether the list of workers is new, and so not yet filled.
pub async fn ensure(jetstream: &Context) -> Result<bool, Cause> {
    let work_queue = |name: &str, subject: String| Config {
        name: name.to_owned(),
        subjects: vec![subject],
        retention: RetentionPolicy::WorkQueue,
        max_age: LIFETIME,
        max_message_size: (MAX_MESSAGE_BYTES + HEADROOM) as i32,
        ..Config::default()
    };
    jetstream.get_or_create_stream(work_queue(names::JOBS, names::jobs("*"))).await?;
    jetstream.get_or_create_stream(work_queue(names::REPORTS, names::reports("*"))).await?;
    if jetstream.get_object_store(names::FILES).await.is_err() {
        let files = object_store::Config { bucket: names::FILES.into(), max_age: FILE_LIFETIME, ..Default::default() };
        jetstream.create_object_store(files).await?;
    }
    let is_new = jetstream.get_key_value(names::WORKERS).await.is_err();
    if is_new {
        // `create_key_value` cannot read the answers of servers before 2.10, so this is the bucket's stream.
        let bucket = Config {
            name: format!("KV_{}", names::WORKERS),
            subjects: vec![names::worker(">")],
            max_messages_per_subject: 1,
            max_age: SILENCE,
            max_message_size: 16 * HEADROOM as i32,
            storage: StorageType::Memory,
            allow_direct: true,
            allow_rollup: true,
            deny_delete: true,
            ..Config::default()
        };
        jetstream.create_stream(bucket).await?;
    }
    Ok(is_new)
}

/// The durable consumer `name` of one subject. Its messages outlast it.
pub async fn consumer(jetstream: &Context, stream: &str, name: &str, subject: String) -> Result<PullConsumer, Cause> {
    let config = pull::Config {
        durable_name: Some(name.to_owned()),
        filter_subject: subject,
        ack_wait: SILENCE,
        max_ack_pending: -1,
        max_waiting: 8192,
        inactive_threshold: if stream == names::REPORTS { MAILBOX_LIFETIME } else { LIFETIME },
        ..Default::default()
    };
    Ok(jetstream.get_stream(stream).await?.get_or_create_consumer(name, config).await?)
}
