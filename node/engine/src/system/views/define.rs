//! How a view is written down: each column beside the expression that gives its value.

/// `view!("sys"."name", for item in source; column: type, flags => value; ...)`
///
/// `source` takes the context and the request, and gives a list of items, each of which makes a row. With `await`
/// before it, it gives a future of the list. The flags are methods of `ViewColumn`.
macro_rules! view {
    ($schema:literal.$name:literal, for $item:pat in await $source:expr; $($columns:tt)*) => {
        $crate::system::views::view!(@described $schema.$name, $($columns)*, $crate::system::views::ViewSource::Awaited(|cx, request| {
            let items = $source(cx, request);
            Box::pin(async move { $crate::system::views::view!(@rows $item in items?.await?, $($columns)*) })
        }))
    };
    ($schema:literal.$name:literal, for $item:pat in $source:expr; $($columns:tt)*) => {
        $crate::system::views::view!(@described $schema.$name, $($columns)*, $crate::system::views::ViewSource::Ready(|cx, request| {
            $crate::system::views::view!(@rows $item in $source(cx, request)?, $($columns)*)
        }))
    };
    (@described $schema:literal.$name:literal, $($column:ident: $ty:expr $(, $flag:ident)* => $value:expr;)*, $rows:expr) => {
        $crate::system::views::SystemView {
            schema: $schema,
            name: $name,
            columns: &[$($crate::system::views::ViewColumn::new(stringify!($column), $ty)$(.$flag())*),*],
            rows: $rows,
        }
    };
    (@rows $item:pat in $items:expr, $($column:ident: $ty:expr $(, $flag:ident)* => $value:expr;)*) => {{
        let rows = duologue_governor::Bulk(Vec::from_iter($items)).into_iter().map(|$item| Ok(vec![$(duologue_values::Value::from($value)),*]));
        Ok(Box::new(rows) as $crate::system::views::ViewRows)
    }};
}

/// A view that begins with the columns of `sys.objects`, which it reads from `entry`.
macro_rules! object_view {
    ($name:literal, $entry:ident, for $item:pat in $source:expr; $($more:tt)*) => {
        $crate::system::views::view! { "sys".$name, for $item in $source;
            name: $crate::system::views::NAME, entry_name => &*$entry.name;
            object_id: duologue_values::SqlType::Int, entry_id => $entry.id.0;
            principal_id: duologue_values::SqlType::Int, nullable => $entry.named_owner().map(i32::from);
            schema_id: duologue_values::SqlType::Int => $entry.schema.0;
            parent_object_id: duologue_values::SqlType::Int => $entry.parent().0;
            type: $crate::system::views::CODE, nullable => $entry.padded_code();
            type_desc: $crate::system::views::DESCRIPTION, nullable => $entry.description();
            create_date: duologue_values::SqlType::DateTime => $entry.created();
            modify_date: duologue_values::SqlType::DateTime => $entry.modified();
            is_ms_shipped: duologue_values::SqlType::Bit => $entry.is_built_in();
            is_published: duologue_values::SqlType::Bit => false;
            is_schema_published: duologue_values::SqlType::Bit => false;
            $($more)*
        }
    };
}

pub(crate) use {object_view, view};
