//! One declaration gives a key both its row in a table and its typed field.

use std::fmt::Display;
use std::marker::PhantomData;

use serde::de::value::UnitDeserializer;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
use toml::Table;

use super::{Condition, Key, Keys, Row};

/// Declares a struct, or an enum whose variant one key selects, along with its table of keys.
///
/// After each field's `=` comes a [`Field`], most often a [`Row`], whose doc comment is the key's
/// description. The keys of a variant apply only when it is selected.
///
/// A field that nothing reads is a dead-code warning, unless the type derives `PartialEq`.
macro_rules! keys {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $field_vis:vis $field:ident: $ty:ty = $row:expr,)*
        }
    ) => {
        $(#[$meta])*
        $vis struct $name { $($(#[doc = $doc])* $field_vis $field: $ty,)* }

        keys!(@impl $name, values,
            [$(keys!(@keys $field: $ty = $row, $($doc)*)),*].concat(),
            Ok(Self { $($field: keys!(@read $field = $row, values),)* })
        );
    };
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident {
            $(#[doc = $tag_doc:literal])* $tag:ident = $tag_row:expr;
            $(
                $(#[$variant_meta:meta])*
                $word:literal => $variant:ident
                $(($inner:ty))?
                $({ $($(#[doc = $doc:literal])* $field:ident: $ty:ty = $row:expr),* $(,)? })?,
            )*
        }
    ) => {
        $(#[$meta])*
        $vis enum $name {
            $($(#[$variant_meta])* $variant $(($inner))? $({ $($field: $ty,)* })?,)*
        }

        impl $name {
            const NAMES: &[&str] = &[$($word),*];
        }

        keys!(@impl $name, values,
            $crate::keys::tagged(
                keys!(@row $tag_row).key(stringify!($tag), concat!($($tag_doc),*)),
                &[$(($word, &[
                    $(<$inner as $crate::keys::Declared>::keys().to_vec())?
                    $($(keys!(@keys $field: $ty = $row, $($doc)*)),*)?
                ])),*],
            ),
            match $crate::keys::value::<String>(stringify!($tag), values)?.as_str() {
                $($word => Ok(Self::$variant
                    $((<$inner as $crate::keys::Declared>::from_values(values)?))?
                    $({ $($field: keys!(@read $field = $row, values),)* })?
                ),)*
                other => Err(format!("`{other}` is no {}", stringify!($tag))),
            }
        );
    };
    (@impl $name:ident, $values:ident, $keys:expr, $read:expr) => {
        impl $crate::keys::Declared for $name {
            fn keys() -> $crate::keys::Keys {
                use std::sync::OnceLock;
                static KEYS: OnceLock<Vec<$crate::keys::Key>> = OnceLock::new();
                KEYS.get_or_init(|| $crate::keys::arrange($keys))
            }

            fn from_values($values: &toml::Table) -> Result<Self, String> {
                $read
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
                $crate::keys::deserialize(table)
            }
        }
    };
    (@keys $field:ident: $ty:ty = $row:expr, $($doc:literal)*) => {
        $crate::keys::Field::<$ty>::keys(&keys!(@row $row), stringify!($field), concat!($($doc),*))
    };
    (@read $field:ident = $row:expr, $values:ident) => {
        $crate::keys::Field::read(&keys!(@row $row), stringify!($field), $values)?
    };
    (@row $row:expr) => {{
        #[allow(unused_imports)]
        use $crate::keys::{
            ANY, Computed::*, Declared, Derived, MILLION, Supplied, Type::*, flatten,
        };
        $row
    }};
}

/// Declares an enum of plain choices, whose `NAMES` go into a `Choice`.
macro_rules! choices {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident {
            $($(#[$variant_meta:meta])* $word:literal => $variant:ident),* $(,)?
        }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
        $(#[$meta])*
        $vis enum $name { $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)* }

        impl $name {
            $vis const NAMES: &[&str] = &[$($word),*];
        }
    };
}

pub(crate) use {choices, keys};

/// A type that a table of keys describes.
pub(crate) trait Declared: Sized {
    fn keys() -> Keys;
    /// From values that are checked against those keys, with the defaults filled in.
    fn from_values(values: &Table) -> Result<Self, String>;
}

/// Where a field of type `T` comes from.
pub(crate) trait Field<T> {
    fn keys(&self, _field: &'static str, _doc: &'static str) -> Vec<Key> {
        Vec::new()
    }

    fn read(&self, field: &'static str, values: &Table) -> Result<T, String>;
}

impl<T: DeserializeOwned> Field<T> for Row<true> {
    fn keys(&self, field: &'static str, doc: &'static str) -> Vec<Key> {
        vec![self.key(field, doc)]
    }

    fn read(&self, field: &'static str, values: &Table) -> Result<T, String> {
        value(self.key(field, "").name, values)
    }
}

impl<T: DeserializeOwned + Default> Field<T> for Row<false> {
    fn keys(&self, field: &'static str, doc: &'static str) -> Vec<Key> {
        vec![self.key(field, doc)]
    }

    fn read(&self, field: &'static str, values: &Table) -> Result<T, String> {
        let name = self.key(field, "").name;
        if values.contains_key(name) { value(name, values) } else { Ok(T::default()) }
    }
}

/// No key, but a value that the reader of the file adds, such as an entry's name.
pub(crate) struct Supplied;

impl<T: DeserializeOwned> Field<T> for Supplied {
    fn read(&self, field: &'static str, values: &Table) -> Result<T, String> {
        value(field, values)
    }
}

/// No key: the field is filled in once the whole plan is read.
pub(crate) struct Derived;

impl<T: Default> Field<T> for Derived {
    fn read(&self, _: &'static str, _: &Table) -> Result<T, String> {
        Ok(T::default())
    }
}

/// The keys of `K` join this table. The field is a `K`, or is made from one.
pub(crate) fn flatten<K: Declared>() -> PhantomData<K> {
    PhantomData
}

impl<K: Declared, T: TryFrom<K, Error: Display>> Field<T> for PhantomData<K> {
    fn keys(&self, _: &'static str, _: &'static str) -> Vec<Key> {
        K::keys().to_vec()
    }

    fn read(&self, _: &'static str, values: &Table) -> Result<T, String> {
        T::try_from(K::from_values(values)?).map_err(|why| why.to_string())
    }
}

/// Only an `Option` can do without its value.
pub(crate) fn value<T: DeserializeOwned>(name: &str, values: &Table) -> Result<T, String> {
    match values.get(name) {
        Some(value) => T::deserialize(value.clone()).map_err(|why| why.message().to_owned()),
        None => T::deserialize(UnitDeserializer::<toml::de::Error>::new())
            .map_err(|_| format!("`{name}` has no value")),
    }
}

pub(crate) fn deserialize<'de, T: Declared, D: Deserializer<'de>>(table: D) -> Result<T, D::Error> {
    T::from_values(&Table::deserialize(table)?).map_err(D::Error::custom)
}

/// Moves each key that asks to go before another.
pub(crate) fn arrange(mut keys: Vec<Key>) -> Vec<Key> {
    for key in keys.clone() {
        if let Some(from) = keys.iter().position(|own| *own == key) {
            keys.remove(from);
            let to = keys.iter().position(|other| Some(other.name) == key.before);
            keys.insert(to.unwrap_or(from), key);
        }
    }
    keys
}

/// The keys of an enum: its tag, and then those of its variants. A row that several have comes
/// once, and applies with the choices that have it, unless it says so in its own words.
pub(crate) fn tagged(tag: Key, variants: &[(&'static str, &[Vec<Key>])]) -> Vec<Key> {
    let mut rows: Vec<(Key, Vec<&str>)> = Vec::new();
    for (choice, fields) in variants {
        for key in fields.concat() {
            match rows.iter_mut().find(|(known, _)| *known == key) {
                Some((_, choices)) => choices.push(choice),
                None => rows.push((key, vec![choice])),
            }
        }
    }
    let selected = rows.into_iter().map(|(mut key, choices)| {
        // This runs once for each enum, and the table lasts as long as the program.
        let condition = Condition { selector: tag.name, choices: choices.leak(), except: false };
        let fits = |own: &&mut Option<Condition>| own.is_none_or(|own| own.selector == tag.name);
        key.conditions.iter_mut().find(fits).map(|own| own.get_or_insert(condition));
        key
    });
    [tag].into_iter().chain(selected).collect()
}
