//! Frames in and out: through the Arrow C stream interface, or for pandas as NumPy's bytes, since that may
//! have no pyarrow beside it.

use std::{ffi::CStr, sync::Arc};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, PrimitiveArray,
    RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray,
    cast::AsArray,
    ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader},
    types::*,
};
use arrow_schema::{ArrowError, DataType};
use pyo3::{
    buffer::PyBuffer,
    exceptions::PyKeyboardInterrupt,
    prelude::*,
    types::{PyByteArray, PyCapsule},
};

use crate::error::{InputError, raise};

const STREAM: &CStr = c"arrow_array_stream";

/// Arrow's columns, in one batch.
#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Frame(pub(crate) RecordBatch);

/// A column as NumPy has it: its name, its type and its bytes. The last has a zone or the words of a dictionary.
type Column<'py> = (String, &'static str, Bound<'py, PyByteArray>, Vec<String>);

#[pymethods]
impl Frame {
    /// Takes each column's name, type, bytes, a byte for each row that is 1 if it is missing, and its words. A
    /// column of floats needs no such bytes.
    #[new]
    fn new(columns: Vec<(String, String, Bytes, Bytes, Vec<String>)>) -> PyResult<Self> {
        let arrays = columns.into_iter().map(|(name, kind, bytes, missing, words)| {
            array_of(&kind, &bytes, &missing, words).map(|array| (name, array, true))
        });
        let arrays: Result<Vec<_>, _> = arrays.collect();
        arrays.and_then(RecordBatch::try_from_iter_with_nullable).map(Self).map_err(unreadable)
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    /// The interface lets a producer pass over the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        _ = requested_schema;
        let batches = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }

    /// Fills each of `rows` with the next column of floats.
    fn copy_floats(&self, py: Python<'_>, rows: Vec<PyBuffer<f64>>) -> PyResult<()> {
        let floats =
            self.0.columns().iter().filter_map(|array| array.as_primitive_opt::<Float64Type>());
        rows.iter()
            .zip(floats)
            .try_for_each(|(row, floats)| row.copy_from_slice(py, floats.values()))
    }

    /// The columns of an export, with up to `rows` rows. Those of floats are empty unless `with_floats`.
    fn columns<'py>(&self, py: Python<'py>, rows: usize, with_floats: bool) -> Vec<Column<'py>> {
        let batch = self.0.slice(0, rows.min(self.0.num_rows()));
        let column = |(field, array): (&arrow_schema::FieldRef, &ArrayRef)| {
            let bytes_of = |array: &dyn Array| PyByteArray::new(py, &array.to_data().buffers()[0]);
            let (kind, bytes, words) = match array.data_type() {
                DataType::Float64 if with_floats => ("float64", bytes_of(array), Vec::new()),
                DataType::Float64 => ("float64", PyByteArray::new(py, &[]), Vec::new()),
                DataType::Timestamp(_, zone) => {
                    ("time", bytes_of(array), zone.iter().map(|zone| zone.to_string()).collect())
                }
                DataType::Dictionary(..) => {
                    let texts = array.as_dictionary::<Int32Type>();
                    let codes = PrimitiveArray::<Int32Type>::from_iter_values(
                        texts.keys().iter().map(|key| key.unwrap_or(-1)),
                    );
                    let words = texts.values().as_string::<i32>().iter().flatten();
                    ("text", bytes_of(&codes), words.map(str::to_owned).collect())
                }
                _ => ("int64", bytes_of(array), Vec::new()),
            };
            (field.name().clone(), kind, bytes, words)
        };
        batch.schema().fields().iter().zip(batch.columns()).map(column).collect()
    }
}

type Bytes = pyo3::pybacked::PyBackedBytes;

fn array_of(
    kind: &str,
    bytes: &[u8],
    missing: &[u8],
    words: Vec<String>,
) -> Result<ArrayRef, ArrowError> {
    fn primitive<T: ArrowPrimitiveType, const N: usize>(
        bytes: &[u8],
        missing: &[u8],
        read: fn([u8; N]) -> T::Native,
    ) -> PrimitiveArray<T> {
        let values = bytes.as_chunks().0.iter().map(|bytes| read(*bytes));
        if !missing.contains(&1) {
            return PrimitiveArray::from_iter_values(values);
        }
        values.zip(missing).map(|(value, missing)| (*missing == 0).then_some(value)).collect()
    }

    let (whole, zone) = (i64::from_ne_bytes, kind.ends_with(" UTC").then_some("UTC"));
    Ok(match kind.trim_end_matches(" UTC") {
        "float64" => Arc::new(primitive::<Float64Type, _>(bytes, missing, f64::from_ne_bytes)),
        "float32" => Arc::new(primitive::<Float32Type, _>(bytes, missing, f32::from_ne_bytes)),
        "int64" => Arc::new(primitive::<Int64Type, _>(bytes, missing, whole)),
        "uint64" => Arc::new(primitive::<UInt64Type, _>(bytes, missing, u64::from_ne_bytes)),
        "datetime64[us]" => Arc::new(
            primitive::<TimestampMicrosecondType, _>(bytes, missing, whole).with_timezone_opt(zone),
        ),
        "datetime64[ns]" => Arc::new(
            primitive::<TimestampNanosecondType, _>(bytes, missing, whole).with_timezone_opt(zone),
        ),
        "bool" => Arc::new(
            bytes
                .iter()
                .zip(missing)
                .map(|(is, missing)| (*missing == 0).then_some(*is != 0))
                .collect::<BooleanArray>(),
        ),
        "text" => {
            let keys = primitive::<Int64Type, _>(bytes, missing, whole);
            Arc::new(DictionaryArray::try_new(keys, Arc::new(StringArray::from(words)))?)
        }
        other => return Err(ArrowError::InvalidArgumentError(format!("{other} is no known type"))),
    })
}

/// Takes the batches of whatever has the method `__arrow_c_stream__`.
#[allow(unsafe_code, reason = "the interface is C's")]
pub(crate) fn import(frame: &Bound<'_, PyAny>) -> PyResult<thalweg::formats::Frame> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream. It is moved out, and the capsule is left a released one.
    let mut reader =
        unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) }.map_err(unreadable)?;
    let (py, schema, mut batches) = (frame.py(), reader.schema(), Vec::new());
    while let Some(batch) = py.detach(|| reader.next()) {
        py.check_signals()?;
        // Of an exception in a producer that is written in Python, only the text comes through.
        if batch.as_ref().is_err_and(|error| error.to_string().contains("KeyboardInterrupt")) {
            return Err(PyKeyboardInterrupt::new_err(()));
        }
        batches.push(Ok(batch.map_err(unreadable)?));
    }
    let batches = RecordBatchIterator::new(batches, schema);
    py.detach(|| thalweg::formats::Frame::new(batches)).map_err(|error| raise(error.into()))
}

fn unreadable(error: ArrowError) -> PyErr {
    InputError::new_err(format!("the frame cannot be read: {error}"))
}
