//! A statement with its arguments. Their types go with them, so that it need not be prepared first.

use tokio_postgres::{
    Row,
    types::{ToSql, Type},
};

use crate::error::{Fault, Result};

const TYPES: [Type; 11] = [
    Type::INT8,
    Type::TEXT,
    Type::INT8_ARRAY,
    Type::TEXT_ARRAY,
    Type::INT2,
    Type::INT4,
    Type::BOOL,
    Type::BYTEA,
    Type::INT2_ARRAY,
    Type::BOOL_ARRAY,
    Type::BYTEA_ARRAY,
];

/// SQL that names the schema as `thalweg.`, and its arguments.
pub(crate) struct Statement<'a> {
    pub(crate) sql: &'a str,
    pub(crate) arguments: Vec<Argument<'a>>,
}

macro_rules! sql {
    ($sql:expr $(, $argument:expr)* $(,)?) => {
        $crate::statement::Statement {
            sql: $sql,
            arguments: vec![$($crate::statement::Argument::of($argument)),*],
        }
    };
}
pub(crate) use sql;

pub(crate) struct Argument<'a> {
    value: Box<dyn ToSql + Send + Sync + 'a>,
    pub(crate) kind: Type,
}

impl<'a> Argument<'a> {
    pub(crate) fn of<T: ToSql + Send + Sync + 'a>(value: T) -> Self {
        let kind = TYPES.into_iter().find(T::accepts).expect("every argument's type is listed");
        Self { value: Box::new(value), kind }
    }

    pub(crate) fn value(&self) -> &(dyn ToSql + Sync) {
        &*self.value
    }
}

/// The row of a statement that gives exactly one.
pub(crate) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| Fault::damaged("a row that is always there is missing"))
}
