//! The encoding of what the macro and the engine tell each other. With serde, every build would compile that too.
//!
//! A text is its length in bytes, a colon and itself. All else is made of texts.

use std::io::{self, BufRead, Write};

pub trait Wire: Sized {
    fn put(&self, text: &mut String);

    /// Reads one from the start of `text`, and moves that on.
    fn take(text: &mut &str) -> Option<Self>;

    fn encode(&self) -> String {
        let mut text = String::new();
        self.put(&mut text);
        text
    }

    fn decode(mut text: &str) -> Option<Self> {
        Self::take(&mut text).filter(|_| text.is_empty())
    }

    fn send(&self, pipe: &mut impl Write) -> io::Result<()> {
        pipe.write_all(self.encode().encode().as_bytes()).and_then(|()| pipe.flush())
    }

    /// `None` once the other side has gone, or if it sends anything else.
    fn receive(pipe: &mut impl BufRead) -> Option<Self> {
        let mut length = Vec::new();
        pipe.read_until(b':', &mut length).ok()?;
        let mut bytes = vec![0; str::from_utf8(length.strip_suffix(b":")?).ok()?.parse().ok()?];
        pipe.read_exact(&mut bytes).ok()?;
        Self::decode(str::from_utf8(&bytes).ok()?)
    }
}

impl Wire for String {
    fn put(&self, text: &mut String) {
        text.extend([&self.len().to_string(), ":", self]);
    }

    fn take(text: &mut &str) -> Option<Self> {
        let (length, rest) = text.split_once(':')?;
        let value;
        (value, *text) = rest.split_at_checked(length.parse().ok()?)?;
        Some(value.to_owned())
    }
}

impl Wire for usize {
    fn put(&self, text: &mut String) {
        self.to_string().put(text);
    }

    fn take(text: &mut &str) -> Option<Self> {
        String::take(text)?.parse().ok()
    }
}

impl Wire for bool {
    fn put(&self, text: &mut String) {
        usize::from(*self).put(text);
    }

    fn take(text: &mut &str) -> Option<Self> {
        Some(usize::take(text)? != 0)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, text: &mut String) {
        self.is_some().put(text);
        self.iter().for_each(|value| value.put(text));
    }

    fn take(text: &mut &str) -> Option<Self> {
        if bool::take(text)? { T::take(text).map(Some) } else { Some(None) }
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, text: &mut String) {
        self.len().put(text);
        self.iter().for_each(|value| value.put(text));
    }

    fn take(text: &mut &str) -> Option<Self> {
        (0..usize::take(text)?).map(|_| T::take(text)).collect()
    }
}

/// Defines structs that are sent field by field.
#[macro_export]
macro_rules! wire_structs {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $ty:ty,)* })*) => {$(
        $(#[$meta])*
        pub struct $name { $($(#[$doc])* pub $field: $ty,)* }

        impl $crate::wire::Wire for $name {
            fn put(&self, text: &mut String) {
                $($crate::wire::Wire::put(&self.$field, text);)*
            }

            fn take(text: &mut &str) -> Option<Self> {
                Some(Self { $($field: $crate::wire::Wire::take(text)?,)* })
            }
        }
    )*};
}

#[test]
fn any_text_comes_through_a_pipe_whole_and_a_cut_message_is_refused() {
    let sent = vec![Some("3:é\n\0".to_owned()), None, Some(String::new())];
    let mut pipe = Vec::new();
    (0..2).for_each(|_| sent.send(&mut pipe).unwrap());
    pipe.pop();
    let mut pipe = &pipe[..];
    assert_eq!([Wire::receive(&mut pipe), Wire::receive(&mut pipe)], [Some(sent), None]);
}
