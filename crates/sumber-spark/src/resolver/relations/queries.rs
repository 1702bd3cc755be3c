//! SQL text, and the relations that give queries names.

use std::sync::Arc;

use sumber::{Error, Result};
use sumber_proto::expression::{ExprType, Literal};
use sumber_proto::relation::RelType;
use sumber_proto::{Expression, Relation, Sql, SubqueryAlias, WithRelations};
use sumber_sql::{Parameters, Statement};

use crate::protocol::required;
use crate::resolver::{Resolved, Resolver};

impl Resolver<'_> {
    /// Parses a statement, with its parameters bound.
    pub fn statement(sql: &Sql) -> Result<Statement> {
        #[allow(deprecated, reason = "they are still part of the protocol")]
        let Sql { query, args, pos_args, named_arguments, pos_arguments } = sql;
        let literal = |value: &Literal| Expression {
            common: None,
            expr_type: Some(ExprType::Literal(value.clone())),
        };
        let named = args
            .iter()
            .map(|(name, value)| (name.clone(), literal(value)))
            .chain(named_arguments.clone());
        let positional = pos_args.iter().map(literal).chain(pos_arguments.iter().cloned());
        sumber_sql::parse_statement(
            query,
            &Parameters { named: named.collect(), positional: positional.collect() },
        )
    }

    pub(super) fn sql(&mut self, sql: &Sql) -> Result<Resolved> {
        match Self::statement(sql)? {
            Statement::Query(query) => self.relation_as_input(&query),
            _ => Err(Error::unsupported("a SQL command inside a query")),
        }
    }

    /// A relation that stands for another, and may have a plan id of its own.
    pub(super) fn relation_as_input(&mut self, relation: &Relation) -> Result<Resolved> {
        let input = self.relation(relation)?;
        Ok(Resolved {
            grouping: input.grouping.clone(),
            ..Resolved::passing(&input, input.plan.clone())
        })
    }

    /// Resolves the root with `resolve`, while the references are in reach.
    pub fn with_relations<T>(
        &mut self,
        WithRelations { root, references }: &WithRelations,
        resolve: impl FnOnce(&mut Self, &Relation) -> Result<T>,
    ) -> Result<T> {
        let root = required(root.as_deref(), "root relation")?;
        let outside = self.named.len();
        references.iter().for_each(|reference| self.add_subquery(reference));
        for reference in references {
            // The frames in `spark.sql("... {df}")` have ids, and SQL's own common tables have none.
            let is_table =
                plan_id(reference).is_none() || matches!(root.rel_type, Some(RelType::Sql(_)));
            if let Some(RelType::SubqueryAlias(alias)) =
                reference.rel_type.as_ref().filter(|_| is_table)
            {
                let resolved = self.relation(reference)?;
                self.named.push((alias.alias.clone(), resolved));
            }
        }
        let resolved = resolve(self, root);
        self.named.truncate(outside);
        resolved
    }

    pub(in crate::resolver) fn add_subquery(&mut self, relation: &Relation) {
        self.subqueries.extend(plan_id(relation).map(|id| (id, Arc::new(relation.clone()))));
    }

    pub(super) fn alias(
        &mut self,
        SubqueryAlias { input, alias, qualifier }: &SubqueryAlias,
    ) -> Result<Resolved> {
        let input = self.input(input)?;
        let qualifier = [qualifier.as_slice(), std::slice::from_ref(alias)].concat();
        Ok(Resolved::over(&[&input], input.plan.clone(), input.attributes.clone())
            .qualified(&qualifier))
    }
}

fn plan_id(relation: &Relation) -> Option<i64> {
    relation.common.as_ref()?.plan_id
}
