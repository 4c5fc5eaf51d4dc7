//! Makes tables and queries that mean the same in T-SQL and in SQLite.
//!
//! Every table and derived table has the integer columns `a`, `b` and `c`, with few values and many NULLs, so that rows
//! match often. Text that only one dialect takes is between `{` and `}` for T-SQL, or `[` and `]` for SQLite.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const TABLES: usize = 4;

pub struct Query {
    pub text: String,
    pub ordered: bool,
}

pub fn for_duologue(text: &str) -> String {
    without(text, '[', ']').replace(['{', '}'], "")
}

pub fn for_sqlite(text: &str) -> String {
    without(text, '{', '}').replace(['[', ']'], "")
}

fn without(text: &str, open: char, close: char) -> String {
    text.split([open, close]).step_by(2).collect()
}

pub struct Generator {
    random: StdRng,
    aliases: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), aliases: 0 }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("x{}", self.aliases)
    }

    fn constant(&mut self) -> &'static str {
        self.pick(&["NULL", "0", "1", "1", "2", "2", "3", "4"])
    }

    pub fn tables(&mut self, indexed: bool) -> String {
        let mut text = String::new();
        for table in 0..TABLES {
            let key = if indexed { self.pick(&["", " PRIMARY KEY", " PRIMARY KEY", " UNIQUE"]) } else { "" };
            text += &format!("CREATE TABLE t{table} (a int NOT NULL{key}, b int, c int);\n");
            for index in 0..if indexed { self.below(3) } else { 0 } {
                let columns = self.pick(&["b", "c DESC", "b, c", "c, a DESC", "b DESC, a, c"]);
                text += &format!("CREATE INDEX i{table}{index} ON t{table} ({columns});\n");
            }
            for row in 0..self.below(8) {
                text += &format!(
                    "INSERT INTO t{table} VALUES ({}, {}, {});\n",
                    row * 3 % 7,
                    self.constant(),
                    self.constant()
                );
            }
        }
        text
    }

    pub fn query(&mut self) -> Query {
        match self.below(5) {
            0 => Query { text: self.top(2, &[]), ordered: true },
            1 => Query { text: format!("{} ORDER BY {}", self.combined(1, &[]), self.total_order()), ordered: true },
            2 => {
                let (table, condition) = (self.combined(1, &[]), self.condition(0, &["p".to_owned(), "q".to_owned()]));
                let text = format!("WITH w AS ({table}) SELECT * FROM w p JOIN w q ON p.a = q.b WHERE {condition}");
                Query { text, ordered: false }
            }
            _ => Query { text: self.select(2, &[], ""), ordered: false },
        }
    }

    fn total_order(&mut self) -> String {
        let (first, direction) = (self.below(3), self.pick(&["", "", " DESC"]));
        let keys =
            (0..3).map(|key| format!("{}{}", (first + key) % 3 + 1, self.pick(&[direction, direction, " DESC"])));
        keys.collect::<Vec<_>>().join(", ")
    }

    fn top(&mut self, depth: usize, outer: &[String]) -> String {
        let count = self.below(5);
        format!(
            "{} ORDER BY {}[ LIMIT {count}]",
            self.select(depth, outer, &format!("{{TOP {count} }}")),
            self.total_order()
        )
    }

    /// INTERSECT binds more tightly only in T-SQL, so it can only be the first operator.
    fn combined(&mut self, depth: usize, outer: &[String]) -> String {
        let mut text = self.select(depth, outer, "");
        for operand in 0..self.below(3) {
            let op = self.pick(&["INTERSECT", "UNION", "UNION ALL", "EXCEPT"][operand..]);
            text += &format!(" {op} {}", self.select(0, outer, ""));
        }
        text
    }

    fn select(&mut self, depth: usize, outer: &[String], top: &str) -> String {
        let (from, own) = self.sources(depth);
        let all = [outer, &own].concat();
        let mut filter: Vec<_> = (0..self.below(3)).map(|_| self.condition(depth, &all)).collect();
        if !outer.is_empty() && self.below(4) > 0 {
            filter.push(format!("{} = {}", self.column(&own), self.column(outer)));
        }
        let filter = if filter.is_empty() { String::new() } else { format!(" WHERE {}", filter.join(" AND ")) };
        let [one, two, three] = [(); 3].map(|()| self.column(&own));
        let (items, grouping) = match self.below(10) {
            0 => ([self.aggregate(&own), self.aggregate(&own), self.aggregate(&own)], String::new()),
            1 | 2 => {
                let having = self.pick(&["", " HAVING COUNT(*) > 1"]);
                ([one.clone(), self.aggregate(&own), self.aggregate(&own)], format!(" GROUP BY {one}{having}"))
            }
            3 => {
                let function = self.pick(&["RANK()", "DENSE_RANK()", "COUNT(*)"]);
                let window = format!("{function} OVER (PARTITION BY {one} ORDER BY {two})");
                ([one, window, format!("SUM({three}) OVER (ORDER BY {two} DESC)")], String::new())
            }
            4 | 5 => ([one, self.value(depth, &own), self.value(0, &own)], String::new()),
            _ => ([one, two, three], String::new()),
        };
        let ([a, b, c], distinct) = (items, self.pick(&["", "", "", "DISTINCT "]));
        format!("SELECT {distinct}{top}{a} AS a, {b} AS b, {c} AS c FROM {from}{filter}{grouping}")
    }

    /// A comma binds less tightly than JOIN only in T-SQL, so the two are not mixed.
    fn sources(&mut self, depth: usize) -> (String, Vec<String>) {
        let mut aliases = vec![self.alias()];
        let mut text = format!("{} {}", self.source(depth), aliases[0]);
        let commas = self.below(5) == 0;
        for _ in 0..self.below(depth + 2) {
            let (source, alias, before) = (self.source(depth), self.alias(), self.column(&aliases));
            aliases.push(alias.clone());
            if commas {
                text += &format!(", {source} {alias}");
                continue;
            }
            let kind = self.pick(&["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL"]);
            let equality = format!("{before} = {}", self.column(std::slice::from_ref(&alias)));
            let on = match self.below(6) {
                0 => self.condition(0, &aliases),
                1 | 2 => format!("{equality} AND {}", self.condition(0, &aliases)),
                _ => equality,
            };
            text += &format!(" {kind} JOIN {source} {alias} ON {on}");
        }
        (text, aliases)
    }

    fn source(&mut self, depth: usize) -> String {
        match self.below(10) {
            0 | 1 if depth > 0 => format!("({})", self.combined(depth - 1, &[])),
            2 if depth > 0 => format!("({})", self.top(depth - 1, &[])),
            _ => format!("t{}", self.below(TABLES)),
        }
    }

    fn column(&mut self, aliases: &[String]) -> String {
        format!("{}.{}", aliases[self.below(aliases.len())], self.pick(&["a", "b", "c"]))
    }

    fn aggregate(&mut self, aliases: &[String]) -> String {
        format!("{}{})", self.pick(&["COUNT(", "COUNT(DISTINCT ", "SUM(", "MIN(", "MAX("]), self.column(aliases))
    }

    /// One column of a query that may read the row at hand.
    fn subquery(&mut self, depth: usize, outer: &[String], item: &str) -> String {
        let (from, own) = self.sources(depth);
        let (item, condition) = (item.replace('?', &self.column(&own)), self.condition(depth, &own));
        let tie = match self.below(4) {
            0 => String::new(),
            _ => format!(" AND {} {} {}", self.column(&own), self.pick(&["=", "=", "=", "<"]), self.column(outer)),
        };
        format!("(SELECT {item} FROM {from} WHERE {condition}{tie})")
    }

    fn value(&mut self, depth: usize, aliases: &[String]) -> String {
        let column = self.column(aliases);
        match self.below(10) {
            0 => format!("{column} {} {}", self.pick(&["+", "-"]), self.column(aliases)),
            1 => format!("COALESCE({column}, {})", self.constant()),
            2 => format!("CASE WHEN {} THEN {column} ELSE 1 END", self.condition(0, aliases)),
            3 | 4 if depth > 0 => {
                let item = self.pick(&["MAX(?)", "COUNT(?)"]);
                self.subquery(depth - 1, aliases, item)
            }
            _ => column,
        }
    }

    fn condition(&mut self, depth: usize, aliases: &[String]) -> String {
        let (column, not) = (self.column(aliases), self.pick(&["", "", "NOT "]));
        let op = self.pick(&["=", "=", "=", "<>", "<", "<=", ">", ">="]);
        match self.below(14) {
            0 => format!("{column} IS {not}NULL"),
            1 => format!("{column} {not}BETWEEN {} AND {}", self.constant(), self.constant()),
            2 => format!("{column} {not}IN ({}, {}, {})", self.constant(), self.constant(), self.constant()),
            3 | 4 => format!("{not}({} OR {})", self.condition(depth, aliases), self.condition(0, aliases)),
            5 if depth > 0 => format!("{not}EXISTS ({})", self.combined(depth - 1, aliases)),
            6 | 7 if depth > 0 => format!("{column} {not}IN {}", self.subquery(depth - 1, aliases, "?")),
            8 => format!("{} {op} {column}", self.constant()),
            9 | 10 => format!("{column} {op} {}", self.constant()),
            _ => format!("{column} {op} {}", self.value(depth, aliases)),
        }
    }
}
