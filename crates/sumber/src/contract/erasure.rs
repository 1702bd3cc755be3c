//! Gives every typed connector its erased twin.

use std::marker::PhantomData;
use std::sync::Arc;

use super::erased::{
    DynReader, DynSource, DynStreamReader, DynStreamWriter, DynWriter, Opaque, Provider,
    StreamWriteRequest, WriteRequest,
};
use super::stream_erasure;
use crate::{Batches, Context, DataSource, Filter, Options, Reader, Result, Schema, Writer};

/// The provider of a typed connector.
pub fn provider<S: DataSource>() -> Arc<dyn Provider> {
    Arc::new(TypedProvider::<S>(PhantomData))
}

struct TypedProvider<S>(PhantomData<S>);

impl<S: DataSource> Provider for TypedProvider<S> {
    fn name(&self) -> &str {
        S::NAME
    }

    fn open(&self, options: &Options, _: &Context) -> Result<Box<dyn DynSource>> {
        Ok(Box::new(S::new(options)?))
    }
}

impl<S: DataSource> DynSource for S {
    fn schema(&mut self, given: Option<Schema>, _: &Context) -> Result<Schema> {
        given.map_or_else(|| DataSource::schema(self), Ok)
    }

    fn reader(&self, schema: &Schema, _: &Context) -> Result<Box<dyn DynReader>> {
        Ok(Box::new(DataSource::reader(self, schema)?))
    }

    fn writer(&self, request: &WriteRequest, _: &Context) -> Result<Option<Arc<dyn DynWriter>>> {
        let overwrite = request.plain_overwrite(S::NAME)?;
        let writer = DataSource::writer(self, &request.schema, overwrite)?;
        Ok(Some(Arc::new(writer)))
    }

    fn stream_reader(&self, schema: &Schema, _: &Context) -> Result<Box<dyn DynStreamReader>> {
        stream_erasure::reader(self, schema)
    }

    fn stream_writer(
        &self,
        request: &StreamWriteRequest,
        _: &Context,
    ) -> Result<Box<dyn DynStreamWriter>> {
        let overwrite = request.plain_overwrite(S::NAME)?;
        Ok(Box::new(Arc::new(DataSource::stream_writer(self, &request.schema, overwrite)?)))
    }
}

impl<R: Reader> DynReader for R {
    fn push_filters(&mut self, filters: &[Filter], _: &Context) -> Result<Vec<bool>> {
        filters.iter().map(|each| self.push_filter(each)).collect()
    }

    fn push_limit(&mut self, limit: usize, _: &Context) -> Result<()> {
        Reader::push_limit(self, limit)
    }

    fn prune_columns(&mut self, _: &[usize], required: &Schema, _: &Context) -> Result<bool> {
        Reader::prune_columns(self, required)
    }

    fn partitions(&mut self, _: &Context) -> Result<Vec<Opaque>> {
        Reader::partitions(self)?.iter().map(Opaque::encode).collect()
    }

    fn read(&self, partition: &Opaque, task: &Context) -> Result<Batches> {
        Reader::read(self, partition.decode()?, task)
    }
}

impl<W: Writer> DynWriter for W {
    fn write(&self, rows: Batches, task: &Context) -> Result<Opaque> {
        Opaque::encode(&Writer::write(self, rows, task)?)
    }

    fn commit(&self, messages: &[Opaque], _: &Context) -> Result<()> {
        let messages = messages.iter().map(Opaque::decode);
        Writer::commit(self, messages.collect::<Result<_>>()?)
    }

    fn abort(&self, messages: &[Option<Opaque>], _: &Context) -> Result<()> {
        let decode = |message: &Option<Opaque>| message.as_ref().map(Opaque::decode).transpose();
        Writer::abort(self, messages.iter().map(decode).collect::<Result<_>>()?)
    }
}
