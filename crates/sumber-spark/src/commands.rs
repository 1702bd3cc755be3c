//! The protocol's commands.

use std::sync::Arc;

use sumber::erased::{SaveMode, WriteRequest};
use sumber::foreign::Pickled;
use sumber::{Context, Error, Options, Result};
use sumber_proto::command::CommandType;
use sumber_proto::common_inline_user_defined_data_source::DataSource;
use sumber_proto::execute_plan_response::ResponseType;
use sumber_proto::relation::RelType;
use sumber_proto::write_operation::{self, SaveType};
use sumber_proto::{Command, CommonInlineUserDefinedDataSource, Relation, WriteOperation};
use sumber_sql::Statement;

use crate::foreign::UserFunction;
use crate::protocol::{required, variant_name};
use crate::resolver::Resolver;
use crate::{Frame, Session, catalog, streaming};

/// What a command gives back.
pub enum Outcome {
    /// Nothing.
    Done,
    /// The frame that `spark.sql` returns.
    Relation(Relation),
    /// A message of the command's own.
    Response(ResponseType),
    /// Such messages, each when it is ready.
    Responses(Box<dyn Iterator<Item = Result<ResponseType>> + Send>),
}

/// What `df.write` asks for, but for where the rows go.
pub(crate) struct Write<'a> {
    pub frame: Frame,
    pub format: Option<&'a str>,
    pub options: Options,
    pub request: WriteRequest,
}

impl Session {
    #[doc(hidden)]
    pub fn run(&self, command: &Command, cx: &Context) -> Result<Outcome> {
        match required(command.command_type.as_ref(), "command")? {
            CommandType::SqlCommand(sql) => {
                return self
                    .run_sql(required(sql.input.as_ref(), "SQL")?, cx)
                    .map(Outcome::Relation);
            }
            CommandType::WriteOperation(write) => self.write(write, cx)?,
            CommandType::CreateDataframeView(view) => catalog::create_view(self, view, cx)?,
            CommandType::RegisterDataSource(source) => self.register_foreign(source)?,
            CommandType::RegisterFunction(function) => {
                UserFunction::new(function)?.result_type()?;
                self.add_function(function);
            }
            CommandType::WriteStreamOperationStart(write) => {
                return streaming::start_for_client(self, write, cx);
            }
            CommandType::StreamingQueryCommand(call) => {
                return streaming::control(self.streams(), call, cx);
            }
            CommandType::StreamingQueryManagerCommand(call) => {
                return streaming::manage(self.streams(), call, cx);
            }
            CommandType::StreamingQueryListenerBusCommand(call) => {
                return streaming::listen(self.streams(), call, cx);
            }
            CommandType::Extension(call) => return streaming::next_batch(self.streams(), call, cx),
            CommandType::WriteOperationV2(_) => {
                return Err(Error::unsupported("DataFrame.writeTo"));
            }
            other => {
                return Err(Error::unsupported(format_args!(
                    "the command {}",
                    variant_name(other)
                )));
            }
        }
        Ok(Outcome::Done)
    }

    /// Checks a query, or runs a command at once, as `spark.sql` does.
    pub(crate) fn run_sql(&self, input: &Relation, cx: &Context) -> Result<Relation> {
        let run = |resolver: &mut Resolver, relation: &Relation| {
            let Some(RelType::Sql(sql)) = &relation.rel_type else {
                return Err(Error::analysis("CONNECT_INVALID_PLAN", "A SQL command has no SQL."));
            };
            match Resolver::statement(sql)? {
                Statement::Query(query) => resolver.relation(&query).map(|_| input.clone()),
                command => catalog::run(resolver, command),
            }
        };
        let mut resolver = Resolver::new(self, cx)?;
        match &input.rel_type {
            Some(RelType::WithRelations(with)) => resolver.with_relations(with, run),
            _ => run(&mut resolver, input),
        }
    }

    fn register_foreign(&self, source: &CommonInlineUserDefinedDataSource) -> Result<()> {
        let DataSource::PythonDataSource(python) =
            required(source.data_source.as_ref(), "data source")?;
        let class = Pickled {
            name: source.name.clone(),
            command: python.command.to_vec(),
            python_version: python.python_ver.clone(),
        };
        self.add_provider(self.runtime()?.data_source(class)?)
    }

    fn write(&self, operation: &WriteOperation, cx: &Context) -> Result<()> {
        let WriteOperation {
            input,
            source,
            mode: _,
            sort_column_names,
            partitioning_columns,
            bucket_by,
            options,
            clustering_columns,
            with_schema_evolution,
            save_type,
        } = operation;
        let refused = [
            (bucket_by.is_some(), "bucketBy"),
            (!sort_column_names.is_empty(), "sortBy"),
            (!clustering_columns.is_empty(), "clusterBy"),
            (*with_schema_evolution, "withSchemaEvolution"),
        ];
        if let Some((_, method)) = refused.iter().find(|(asked, _)| *asked) {
            return Err(Error::unsupported(format_args!("DataFrameWriter.{method}")));
        }
        let frame = self.resolve(required(input.as_ref(), "input relation")?, cx)?;
        if frame.is_streaming() {
            let message = "A streaming DataFrame cannot be saved with `write`. Use `writeStream`.";
            return Err(Error::analysis("CALL_ON_STREAMING_DATASET_UNSUPPORTED", message));
        }
        let mode = match operation.mode() {
            write_operation::SaveMode::Append => SaveMode::Append,
            write_operation::SaveMode::Overwrite => SaveMode::Overwrite,
            write_operation::SaveMode::Ignore => SaveMode::Ignore,
            write_operation::SaveMode::Unspecified | write_operation::SaveMode::ErrorIfExists => {
                SaveMode::ErrorIfExists
            }
        };
        let mut request = WriteRequest::new(frame.schema(), mode);
        request.partition_by.clone_from(partitioning_columns);
        let mut write = Write {
            frame,
            format: source.as_deref(),
            options: Options::from_iter(options),
            request,
        };
        match save_type {
            Some(SaveType::Table(table)) => return catalog::save(self, table, write, cx),
            Some(SaveType::Path(path)) => write.options.set("path", path),
            None => {}
        }
        self.save(write, cx)
    }

    /// Writes a frame to a connector.
    pub(crate) fn save(
        &self,
        Write { frame, format, options, request }: Write,
        cx: &Context,
    ) -> Result<()> {
        let target = self.connect(format, options, cx)?;
        target.save(&request, || Ok(Arc::new(frame.plan(cx)?)), cx)?;
        self.catalog().caches.written(&target);
        Ok(())
    }
}
