//! Decoding a request within the limits of size and nesting.

use std::fmt::Display;

use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use sumber::{Error, ErrorClass, Result};
use sumber_spark::MAX_PLAN_DEPTH;

/// The most that the client sends or accepts in one message.
pub(crate) const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// A level of a plan takes up to three messages, and the request and a type take some more. This
/// protects the decoder's stack; the resolver applies the exact limit.
const MAX_NESTING: usize = 3 * MAX_PLAN_DEPTH + 200;

pub(crate) fn decode<M: Message + Default>(bytes: Bytes) -> Result<M> {
    if nests_deeper(&bytes, MAX_NESTING) {
        let limit = format_args!("{MAX_PLAN_DEPTH} levels");
        return Err(Error::past_limit("The nesting of the plan", limit));
    }
    M::decode(bytes).map_err(invalid)
}

pub(crate) fn encode(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}

/// The error for a request that breaks the protocol.
pub(crate) fn invalid(reason: impl Display) -> Error {
    let message = format!("The request is not valid: {reason}");
    Error::new(ErrorClass::IllegalArgument, "CONNECT_INVALID_PLAN", message)
}

/// A part of a request that must be there.
pub(crate) fn required<T>(part: Option<T>, name: &str) -> Result<T> {
    part.ok_or_else(|| invalid(format_args!("it has no {name}, or one of an unknown kind.")))
}

/// Walks the wire format in one pass, without recursion. With no schema at hand, a field of bytes
/// counts as a message for as long as it reads like one, which is seldom more than a few levels.
fn nests_deeper(message: &[u8], limit: usize) -> bool {
    let mut unread = vec![message];
    while let Some(rest) = unread.last_mut() {
        match next_field(rest) {
            Some([]) => {}
            Some(_) if unread.len() > limit => return true,
            Some(inner) => unread.push(inner),
            None => drop(unread.pop()),
        }
    }
    false
}

/// Takes a field off `rest`, and gives its content if that may be a message.
fn next_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    match decode_key(rest).ok()?.1 {
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            return rest.split_off(..length);
        }
        WireType::Varint => drop(decode_varint(rest).ok()?),
        WireType::ThirtyTwoBit => *rest = rest.get(4..)?,
        WireType::SixtyFourBit => *rest = rest.get(8..)?,
        // The protocol has no groups.
        WireType::StartGroup | WireType::EndGroup => return None,
    }
    Some(&[])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(levels: usize) -> Vec<u8> {
        (0..levels).fold(1_u64.encode_to_vec(), |inner, _| {
            let siblings = [1.5_f64.encode_to_vec(), "\u{ff}text".to_string().encode_to_vec()];
            [siblings.concat(), inner.encode_to_vec()].concat()
        })
    }

    #[test]
    fn depth_is_counted_past_fields_of_other_kinds() {
        assert!(!nests_deeper(&nested(50), 50));
        assert!(nests_deeper(&nested(51), 50));
    }

    #[test]
    fn a_request_past_the_limit_is_refused_before_it_is_decoded() {
        let refusal = decode::<sumber_proto::Relation>(nested(MAX_NESTING + 1).into());
        assert_eq!(refusal.unwrap_err().condition(), "LIMIT_EXCEEDED");
    }
}
