//! The macros that declare events.

/// Declares events that have names and fields, and no decoder.
///
/// A row lists events by provider, each with its id and name, and then their fields, from the
/// newest version to the oldest. Providers are constants or variants that are in scope.
///
/// | Type of a field | Is | A decoder gets |
/// |---|---|---|
/// | `u8` to `u64`, `i8` to `i64`, `f64` | a number | that type |
/// | `x8` to `x64` | a number that is shown in hex | `u8` to `u64` |
/// | `pointer`, `size` | an address or number as wide as a pointer | `u64` |
/// | `filetime` | 100 ns units since 1601 | `u64` |
/// | `utf16`, `ansi` | text up to a zero | its bytes |
/// | `guid`, `sid` | an identifier | its bytes |
/// | `ipv4`, `ipv6`, `port` | an address or port in network byte order | its bytes |
/// | `x8[16]`, `char16[256]` | an array, or padded text | its bytes |
/// | `pointer[Count]`, `pointer[..]` | an array as long as a field says, or to the end | the rest of the payload |
///
/// ```
/// const OVEN: u8 = 7;
/// stackpipe_fields::layouts! {
///     const LAYOUTS: u8;
///
///     OVEN [1 "Heat", 2 "Cool"]
///         since 2 { Shelf: u8, Degrees: u16 }
///         since 0 { Degrees: u16 };
/// }
/// let cool = LAYOUTS[0].describe(OVEN, 2, 1, 8).unwrap();
/// assert_eq!((cool.name.as_str(), cool.fields[0].name.as_str()), ("Cool", "Degrees"));
/// ```
#[macro_export]
macro_rules! layouts {
    (
        $visibility:vis const $LAYOUTS:ident: $Provider:ty;
        $(
            $($provider:ident [$($id:literal $name:literal),+]),+
            $(since $since:literal $fields:tt)*;
        )+
    ) => {
        $visibility const $LAYOUTS: &[$crate::layout::Layout<$Provider>] = &[$(
            $crate::layout::Layout {
                events: &[$($(
                    $crate::layout::EventName { provider: $provider, id: $id, name: $name },
                )+)+],
                versions: &[$($crate::row_part!(version $since $fields)),*],
            },
        )+];
    };
}

/// Declares events with their decoders.
///
/// A row is one of [`layouts!`] after `Type: class => decoder`. The macro makes `Type`, which has a
/// method for each field of the newest version. That finds the field in any version, and gives
/// [`Malformed::Short`](crate::Malformed::Short) where it is absent. With `Type(Kind)`, each event
/// has a value of `Kind`, which the decoder finds in the member `kind`.
///
/// The first line gives the types of a reader, a record and a provider, and the function that
/// takes what a decoder returns. A provider has a `const fn name`, and `Class` is the type of that
/// name in scope. The macro defines `LAYOUTS`, `class_of` and `decode`.
///
/// ```
/// use stackpipe_fields::{Malformed, Payload};
///
/// #[derive(Clone, Copy, PartialEq)]
/// enum Provider { Oven }
/// use Provider::Oven;
/// impl Provider {
///     const fn name(self) -> &'static str { "Oven" }
/// }
/// enum Class { Temperature }
///
/// stackpipe_fields::events! {
///     fn decode(i32, (), Provider) -> String => report;
///
///     Change(i32): Class::Temperature => change
///         Oven [1 "Heat" = 1, 2 "Cool" = -1]
///         since 2 { Shelves: u8, Names: ansi[Shelves], Door: pointer, Degrees: u16 }
///         since 0 { Degrees: u16 };
/// }
///
/// fn change(degrees: &mut i32, _: &(), fields: Change) -> Result<i32, Malformed> {
///     *degrees += fields.kind * i32::from(fields.Degrees()?);
///     Ok(*degrees)
/// }
///
/// fn report(_: &mut i32, _: &(), _: Class, name: &str, result: Result<i32, Malformed>) -> String {
///     format!("{name} {result:?}")
/// }
///
/// let mut degrees = 20;
/// let mut read = |id, version, bytes| {
///     decode(&mut degrees, &(), Oven, id, Payload { bytes, version, is_wide: false })
/// };
/// assert_eq!(read(1, 0, &[200, 0]).unwrap(), "Oven/Heat Ok(220)");
/// assert_eq!(read(2, 3, b"\x02top\0low\0door\x1e\0").unwrap(), "Oven/Cool Ok(190)");
/// assert_eq!(read(2, 2, b"\x02top\0low\0door").unwrap(), "Oven/Cool Err(Short)");
/// assert_eq!(read(3, 0, &[]), None);
/// ```
#[macro_export]
macro_rules! events {
    (
        fn decode($Reader:ty, $Record:ty, $Provider:ty) -> $Output:ty => $take:path;
        $(
            $Type:ident $(($Kind:ty))?: $class:path => $decoder:ident
            $($provider:ident [$($id:literal $name:literal $(= $kind:expr)?),+]),+
            $(since $since:literal $fields:tt)+;
        )+
    ) => {
        $crate::layouts! {
            pub(crate) const LAYOUTS: $Provider;
            $($($provider [$($id $name),+]),+ $(since $since $fields)+;)+
        }

        $($crate::row_part!(type $Type ($($Kind)?) $($since $fields)+);)+

        /// The class that the row of an event gives.
        #[inline(always)]
        #[allow(dead_code, clippy::manual_range_patterns)]
        pub(crate) fn class_of(provider: $Provider, id: u16) -> Option<Class> {
            match (provider, id) {
                $($(($provider, $($id)|+))|+ => Some($class),)+
                _ => None,
            }
        }

        /// Runs the decoder of an event; none if no row here has the event.
        #[inline(always)]
        #[allow(clippy::manual_range_patterns, unused_parens)]
        pub(crate) fn decode(
            reader: &mut $Reader,
            record: &$Record,
            provider: $Provider,
            id: u16,
            payload: $crate::Payload,
        ) -> Option<$Output> {
            match (provider, id) {
                $($(($provider, $($id)|+))|+ => {
                    let (name, kind) = match (provider, id) {
                        $($(($provider, $id) => {
                            ($crate::row_part!(full_name $provider $name), ($($kind)?))
                        })+)+
                        _ => return None,
                    };
                    let decoded = $decoder(reader, record, $Type { payload, kind });
                    Some($take(reader, record, $class, name, decoded))
                })+
                _ => None,
            }
        }
    };
}

/// Expands one part of a row.
#[doc(hidden)]
#[macro_export]
macro_rules! row_part {
    (version $since:literal { $($field:ident: $stored:ident $([$count:tt])?),+ $(,)? }) => {
        $crate::layout::Version::new($since, &const { [$(
            $crate::layout::Slot::new(
                stringify!($field),
                stringify!($stored),
                $crate::row_part!(repeat $($count)?),
            )
        ),+] })
    };

    (repeat) => { $crate::layout::Repeat::Once };
    (repeat ..) => { $crate::layout::Repeat::ToEnd };
    (repeat $count:ident) => { $crate::layout::Repeat::Field(stringify!($count)) };
    (repeat $count:literal) => { $crate::layout::Repeat::Times($count) };

    (full_name $provider:ident $name:literal) => {{
        const BYTES: [u8; $provider.name().len() + 1 + $name.len()] =
            $crate::layout::full_name($provider.name(), $name);
        const NAME: &str = match str::from_utf8(&BYTES) {
            Ok(name) => name,
            Err(_) => panic!("two texts make a text"),
        };
        NAME
    }};

    (type $Type:ident $Kind:tt $newest:literal $fields:tt $($since:literal $older:tt)*) => {
        #[derive(Clone, Copy)]
        #[allow(dead_code, unused_parens)]
        struct $Type<'a> {
            payload: $crate::Payload<'a>,
            kind: $Kind,
        }

        const _: () = {
            const VERSIONS: &[$crate::layout::Version] = &[
                $crate::row_part!(version $newest $fields),
                $($crate::row_part!(version $since $older)),*
            ];
            $crate::row_part!(methods $Type VERSIONS $fields);
        };
    };

    (
        methods $Type:ident $VERSIONS:ident
        { $($field:ident: $stored:ident $([$count:tt])?),+ $(,)? }
    ) => {
        #[allow(dead_code, non_snake_case)]
        impl<'a> $Type<'a> {$(
            #[inline(always)]
            fn $field(
                self,
            ) -> Result<$crate::row_part!(value 'a $stored $($count)?), $crate::Malformed> {
                const POSITIONS: [$crate::layout::Position; $VERSIONS.len()] =
                    $crate::layout::Position::in_each($VERSIONS, stringify!($field));
                self.payload.read(&POSITIONS)
            }
        )+}
    };

    (value $a:lifetime $stored:ident $count:tt) => { &$a [u8] };
    (value $a:lifetime utf16) => { &$a [u8] };
    (value $a:lifetime ansi) => { &$a [u8] };
    (value $a:lifetime guid) => { &$a [u8] };
    (value $a:lifetime sid) => { &$a [u8] };
    (value $a:lifetime ipv4) => { &$a [u8] };
    (value $a:lifetime ipv6) => { &$a [u8] };
    (value $a:lifetime port) => { &$a [u8] };
    (value $a:lifetime pointer) => { u64 };
    (value $a:lifetime size) => { u64 };
    (value $a:lifetime filetime) => { u64 };
    (value $a:lifetime x8) => { u8 };
    (value $a:lifetime x16) => { u16 };
    (value $a:lifetime x32) => { u32 };
    (value $a:lifetime x64) => { u64 };
    (value $a:lifetime $number:ident) => { $number };
}
