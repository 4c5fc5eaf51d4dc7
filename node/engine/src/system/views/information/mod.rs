//! The views of `INFORMATION_SCHEMA` that stand beside no view of `sys`.

pub(super) mod constraints;
pub(super) mod domains;
pub(super) mod routines;
pub(super) mod usage;

/// A view with the columns that describe a value of type `$ty`, an `Option<SqlType>`, after `[its first]`.
macro_rules! typed_view {
    ($name:literal, for $item:pat in $source:expr; [$($first:tt)*] $ty:expr, $collation:expr; $($last:tt)*) => {{
        use duologue_values::{SqlType, Value};
        use $crate::system::views::NAME;
        use $crate::system::views::tables::standard;
        $crate::system::views::view! { "INFORMATION_SCHEMA".$name, for $item in $source;
            $($first)*
            CHARACTER_MAXIMUM_LENGTH: SqlType::Int, nullable => $ty.and_then(standard::characters);
            CHARACTER_OCTET_LENGTH: SqlType::Int, nullable => $ty.and_then(standard::octets);
            COLLATION_CATALOG: NAME, nullable => Value::Null;
            COLLATION_SCHEMA: NAME, nullable => Value::Null;
            COLLATION_NAME: NAME, nullable => $ty.and_then(|ty| $crate::system::objects::types::collation_of(ty, $collation));
            CHARACTER_SET_CATALOG: NAME, nullable => Value::Null;
            CHARACTER_SET_SCHEMA: NAME, nullable => Value::Null;
            CHARACTER_SET_NAME: NAME, nullable => $ty.and_then(standard::character_set);
            NUMERIC_PRECISION: SqlType::TinyInt, nullable => $ty.and_then(standard::precision);
            NUMERIC_PRECISION_RADIX: SqlType::SmallInt, nullable => $ty.and_then(standard::radix);
            NUMERIC_SCALE: SqlType::Int, nullable => $ty.and_then(standard::scale);
            DATETIME_PRECISION: SqlType::SmallInt, nullable => $ty.filter(|ty| ty.is_temporal()).map(SqlType::scale);
            $($last)*
        }
    }};
}

use typed_view;
