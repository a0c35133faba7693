//! Refusing the floats that JSON cannot hold. `serde_json` writes them as `null`, without a word.

use serde::ser::{self, Error as _, Serialize, Serializer};

/// Serialises as the value inside does, but fails at a NaN or an infinity.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Finite<T>(pub T);

impl<T: Serialize> Serialize for Finite<T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Checked(serializer))
    }
}

/// A serializer, or one of its compound states, that passes on all but a float that is not finite.
struct Checked<S>(S);

/// Methods whose arguments hold no further value.
macro_rules! leaves {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $method(self $(, $argument: $type)*) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument),*)
        }
    )*};
}

macro_rules! floats {
    ($($method:ident($type:ty);)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<S::Ok, S::Error> {
            if !value.is_finite() {
                return Err(S::Error::custom(format_args!("{value} is not a number that JSON has")));
            }
            self.0.$method(value)
        }
    )*};
}

/// Methods whose last argument is a further value.
macro_rules! wrappers {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $method<T: Serialize + ?Sized>(
            self,
            $($argument: $type,)*
            value: &T,
        ) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument,)* &Finite(value))
        }
    )*};
}

/// Methods that begin a compound.
macro_rules! openers {
    ($($method:ident($($argument:ident: $type:ty),*) -> $state:ident;)*) => {$(
        type $state = Checked<S::$state>;

        #[inline]
        fn $method(self $(, $argument: $type)*) -> Result<Self::$state, S::Error> {
            self.0.$method($($argument),*).map(Checked)
        }
    )*};
}

type Name = &'static str;

impl<S: Serializer> Serializer for Checked<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    floats! {
        serialize_f32(f32);
        serialize_f64(f64);
    }

    leaves! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    wrappers! {
        serialize_some();
        serialize_newtype_struct(name: Name);
        serialize_newtype_variant(name: Name, index: u32, variant: Name);
    }

    openers! {
        serialize_seq(len: Option<usize>) -> SerializeSeq;
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeTupleVariant;
        serialize_map(len: Option<usize>) -> SerializeMap;
        serialize_struct(name: Name, len: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeStructVariant;
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.collect_str(value)
    }
}

macro_rules! compounds {
    ($($state:ident { $($method:ident($($argument:ident: $type:ty),*);)* })*) => {$(
        impl<S: ser::$state> ser::$state for Checked<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(
                    &mut self,
                    $($argument: $type,)*
                    value: &T,
                ) -> Result<(), S::Error> {
                    self.0.$method($($argument,)* &Finite(value))
                }
            )*

            #[inline]
            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element(); }
    SerializeTuple { serialize_element(); }
    SerializeTupleStruct { serialize_field(); }
    SerializeTupleVariant { serialize_field(); }
    SerializeMap { serialize_key(); serialize_value(); }
    SerializeStruct { serialize_field(key: Name); }
    SerializeStructVariant { serialize_field(key: Name); }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(serde::Serialize)]
    enum Nest {
        Newtype(f64),
        Tuple(u128, f32),
        Struct { maybe: Option<f64> },
        Deep(Vec<BTreeMap<char, (Pair, Named)>>),
    }

    #[derive(serde::Serialize)]
    struct Pair((), f64);

    #[derive(serde::Serialize)]
    struct Named {
        value: f64,
    }

    fn nests(value: f64) -> [Nest; 5] {
        let deep =
            |first, value| Nest::Deep(vec![[('k', (Pair((), first), Named { value }))].into()]);
        [
            Nest::Newtype(value),
            Nest::Tuple(u128::MAX, value as f32),
            Nest::Struct { maybe: Some(value) },
            deep(value, 0.0),
            deep(0.0, value),
        ]
    }

    #[test]
    fn a_float_that_is_not_finite_is_refused_wherever_it_lies() {
        for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            for nest in nests(value) {
                let error = crate::json::PAYLOAD.encode(&nest, &mut Vec::new()).unwrap_err();
                assert!(error.to_string().ends_with("is not a number that JSON has"), "{error}");
            }
        }
    }

    #[test]
    fn all_else_is_written_as_it_would_be() {
        let nests = nests(1.5);
        let plain = serde_json::to_string(&nests).unwrap();
        assert_eq!(serde_json::to_string(&Finite(&nests)).unwrap(), plain);
    }
}
