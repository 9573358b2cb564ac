//! Between the library's messages and ours.

use std::ffi::CString;
use std::ptr;
use std::str::FromStr;
use std::sync::Arc;

use rdkafka::Message;
use rdkafka::bindings::{rd_kafka_header_get_last, rd_kafka_message_headers};
use rdkafka::error::IsError;
use rdkafka::message::{BorrowedMessage, Header, OwnedHeaders};

use crate::contract::Time;
use crate::runtime::{Headers, Incoming, Origin, clock, header};

/// A longer header is no trace context, and could push a decision over the size limit.
const MAX_TRACE_HEADER_BYTES: usize = 4096;

pub(super) fn incoming(message: &BorrowedMessage, topic: Arc<str>) -> Incoming {
    let stamped = message.timestamp().to_millis().filter(|&millis| millis > 0);
    let mut record = Incoming {
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        published_at: stamped.map_or_else(clock::now, Time::from_millis),
        origin: Origin { topic, partition: message.partition(), offset: message.offset() },
        trace: Headers::new(),
        refusal: None,
    };
    if message.headers().is_none() {
        return record;
    }
    for name in header::TRACE {
        let value = find(message, name).filter(|value| value.len() <= MAX_TRACE_HEADER_BYTES);
        record.trace.extend(value.map(|value| (name, value.into())));
    }
    // A forwarded or replayed copy stands for the first record.
    if let Some(millis) = parsed(message, header::PUBLISHED_AT) {
        record.published_at = Time::from_millis(millis);
        let topic = parsed::<String>(message, header::TOPIC).filter(|topic| topic.len() < 256);
        if let (Some(topic), Some(partition), Some(offset)) =
            (topic, parsed(message, header::PARTITION), parsed(message, header::OFFSET))
        {
            record.origin = Origin { topic: topic.into(), partition, offset };
        }
    }
    record
}

pub(super) fn parsed<T: FromStr>(message: &BorrowedMessage, name: &str) -> Option<T> {
    String::from_utf8_lossy(find(message, name)?).parse().ok()
}

/// Goes to the C library, because the wrapper panics on a header whose name is not UTF-8.
#[allow(unsafe_code)]
pub(super) fn find<'a>(message: &'a BorrowedMessage, name: &str) -> Option<&'a [u8]> {
    let name = CString::new(name).ok()?;
    let (mut headers, mut value, mut length) = (ptr::null_mut(), ptr::null(), 0);
    // SAFETY: the message owns its headers and their values, and outlives the returned slice. The pointers are read
    // only after the calls that set them have succeeded.
    unsafe {
        let found = !rd_kafka_message_headers(message.ptr(), &mut headers).is_error()
            && !rd_kafka_header_get_last(headers, name.as_ptr(), &mut value, &mut length).is_error();
        (found && !value.is_null()).then(|| std::slice::from_raw_parts(value.cast(), length))
    }
}

pub(super) fn headers(headers: &Headers) -> Option<OwnedHeaders> {
    let insert = |all: OwnedHeaders, (key, value): &(&str, Vec<u8>)| all.insert(Header { key, value: Some(value) });
    (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new_with_capacity(headers.len()), insert))
}
