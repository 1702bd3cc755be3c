//! Views and tables, by name.

mod views;

use std::sync::Arc;

use arrow::array::BooleanArray;
use sumber::{Context, DataType, Error, Field, Options, Result};
use sumber_proto::catalog::CatType;
use sumber_proto::write_operation::SaveTable;
use sumber_proto::{CreateDataFrameViewCommand, Relation};
use sumber_sql::Statement;

use self::views::{View, Views};
use crate::Session;
use crate::commands::Write;
use crate::protocol::{required, variant_name};
use crate::resolver::{Resolved, Resolver};

#[derive(Default)]
pub(crate) struct Catalog {
    views: Views,
}

/// The rows of a view or a table.
pub(crate) fn read(
    resolver: &mut Resolver,
    name: &[String],
    _: Options,
    _: bool,
) -> Result<Resolved> {
    let view = resolver.session.catalog().views.get(&name.join("."));
    let missing = || {
        Error::analysis(
            "TABLE_OR_VIEW_NOT_FOUND",
            format!("The table or view `{}` cannot be found.", name.join(".")),
        )
    };
    Ok(Resolved::new(view.ok_or_else(missing)?.read()).qualified(name))
}

pub(crate) fn create_view(
    session: &Session,
    command: &CreateDataFrameViewCommand,
    cx: &Context,
) -> Result<()> {
    let CreateDataFrameViewCommand { input, name, is_global, replace } = command;
    if *is_global {
        return Err(Error::unsupported("global temporary views"));
    }
    let input = required(input.as_ref(), "input relation")?;
    let [name] = <[String; 1]>::try_from(sumber_sql::parse_name(name)?).map_err(|_| {
        Error::analysis(
            "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
            format!("A temporary view cannot be named {name}."),
        )
    })?;
    // The frame's own cell holds the rows if it is persisted already; a second use would deadlock.
    let query = session.resolve(input, cx)?.query().clone();
    let cell = session.cell_of(input);
    session.catalog().views.create(View { name, query: query.without_cache(&cell), cell }, *replace)
}

/// A call of `spark.catalog`.
pub(crate) fn call(resolver: &mut Resolver, call: &sumber_proto::Catalog) -> Result<Resolved> {
    let answer = match required(call.cat_type.as_ref(), "catalog call")? {
        CatType::DropTempView(view) => resolver.session.catalog().views.remove(&view.view_name),
        other => {
            return Err(Error::unsupported(format_args!(
                "the catalog call {}",
                variant_name(other)
            )));
        }
    };
    let schema = vec![Field::new("value", DataType::Boolean, false)].into();
    Resolved::of_rows(&schema, vec![Arc::new(BooleanArray::from(vec![answer]))], 1)
}

/// A SQL command.
pub(crate) fn run(_: &mut Resolver, command: Statement) -> Result<Relation> {
    Err(Error::unsupported(format_args!("the statement {}", variant_name(&command))))
}

/// `saveAsTable` and `insertInto`.
pub(crate) fn save(_: &Session, _: &SaveTable, _: Write, _: &Context) -> Result<()> {
    Err(Error::unsupported("writing to a table"))
}
