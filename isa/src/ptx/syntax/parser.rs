//! Texts, functions and statements.

use super::lexer::{Kind, Tokens, unescaped};
use super::{Function, Instruction, Linkage, Statement, Unit, Variable};
use crate::ptx::Error;
use crate::ptx::types::StateSpace;

pub(in crate::ptx) fn parse(text: &str) -> Result<Unit<'_>, Error> {
    let mut parser = Parser { tokens: Tokens::new(text), unit: Unit::default(), source: None };
    parser.header()?;
    while parser.tokens.next.kind != Kind::End {
        parser.item()?;
    }
    Ok(parser.unit)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    unit: Unit<'a>,
    /// The file number and the line of the last `.loc`.
    source: Option<(u64, u32, u32)>,
}

impl<'a> Parser<'a> {
    fn header(&mut self) -> Result<(), Error> {
        let tokens = &mut self.tokens;
        tokens.expect(".version")?;
        tokens.take(Kind::Number).ok_or_else(|| tokens.expected("a version"))?;
        tokens.expect(".target")?;
        let wrong = tokens.expected("a target such as `sm_90`");
        let mut names = vec![tokens.name()?];
        while tokens.accept(",") {
            names.push(tokens.name()?);
        }
        let capability = |name: &&str| name.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok();
        self.unit.capability = names.iter().find_map(capability).ok_or(wrong)?;
        tokens.expect(".address_size").and_then(|()| tokens.expect("64"))
    }

    fn item(&mut self) -> Result<(), Error> {
        if self.annotation()? {
            return Ok(());
        }
        let tokens = &mut self.tokens;
        if tokens.accept(".alias") {
            let (alias, (), original) = (tokens.name()?, tokens.expect(",")?, tokens.name()?);
            self.unit.aliases.push((alias, original));
            return tokens.expect(";");
        }
        let linkage = tokens.linkage();
        if let Some(is_kernel) =
            tokens.directive(|name| matches!(name, "entry" | "func").then_some(name == "entry"))
        {
            let function = self.function(linkage, is_kernel)?;
            self.unit.functions.push(function);
            return Ok(());
        }
        let space = tokens.directive(|name| StateSpace::named(name).filter(|&space| is_static(space)));
        let space = space.ok_or_else(|| tokens.expected("a variable or a function"))?;
        self.unit.variables.extend(tokens.variables(linkage, space)?);
        Ok(())
    }

    /// Parses debugging information or a hint, and returns whether the next statement was one.
    fn annotation(&mut self) -> Result<bool, Error> {
        let tokens = &mut self.tokens;
        let line = tokens.next.line;
        if tokens.accept(".file") {
            let number = tokens.count()?;
            let parts = std::iter::from_fn(|| tokens.take(Kind::String));
            let path: std::path::PathBuf = parts.map(|it| unescaped(&it[1..it.len() - 1])).collect();
            self.unit.files.insert(number, path.to_string_lossy().into());
            tokens.skip_commas(line);
        } else if tokens.accept(".loc") {
            let (file, number) = (tokens.count()?, tokens.count()? as u32);
            let column = tokens.take(Kind::Number).and_then(|it| it.parse().ok()).unwrap_or(0);
            // Code with no line goes on with the line before, but is at none of its columns.
            self.source = match number {
                0 => self.source.map(|(file, number, _)| (file, number, 0)),
                _ => Some((file, number, column)),
            };
            tokens.skip_commas(line);
        } else if tokens.accept(".section") {
            tokens.advance();
            tokens.balanced("{", "}")?;
        } else if tokens.accept(".pragma") {
            tokens
                .list(";", |tokens| tokens.take(Kind::String).ok_or_else(|| tokens.expected("a string")))?;
        } else {
            return Ok(tokens.accept(";"));
        }
        Ok(true)
    }

    fn function(&mut self, linkage: Linkage, is_kernel: bool) -> Result<Function<'a>, Error> {
        let tokens = &mut self.tokens;
        tokens.accept(".attribute").then(|| tokens.parenthesised()).transpose()?;
        let (line, (name, signature)) = (tokens.next.line, tokens.signature()?);
        let mut function = Function { name, line, linkage, is_kernel, signature, ..Function::default() };
        loop {
            let tokens = &mut self.tokens;
            if tokens.accept(";") {
                return Ok(function);
            } else if tokens.accept("{") {
                return Ok(Function { body: Some(self.body()?), ..function });
            } else if tokens.accept(".reqntid") {
                function.required_shape = Some(tokens.shape()?);
                function.most_threads = function.required_shape.map(product);
            } else if tokens.accept(".maxntid") {
                function.most_threads = Some(product(tokens.shape()?));
            } else if tokens.accept(".maxnreg") {
                function.most_registers = Some(product(tokens.shape()?));
            } else if tokens.accept(".reqnctapercluster") {
                function.needs_clusters = product(tokens.shape()?) > 1;
            } else if tokens.accept(".minnctapersm") {
                function.fewest_teams = Some(product(tokens.shape()?));
            } else if [".maxnctapersm", ".maxclusterrank"].iter().any(|it| tokens.accept(it)) {
                tokens.shape()?;
            } else if !(tokens.accept(".noreturn")
                || tokens.accept(".explicitcluster")
                || self.annotation()?)
            {
                return Err(self.tokens.expected("`{` or `;`"));
            }
        }
    }

    fn body(&mut self) -> Result<Vec<Statement<'a>>, Error> {
        let (mut statements, mut depth) = (Vec::new(), 0u32);
        self.source = None;
        loop {
            if self.tokens.accept("{") {
                depth += 1;
                statements.push(Statement::Open);
            } else if self.tokens.accept("}") {
                let Some(outer) = depth.checked_sub(1) else { return Ok(statements) };
                depth = outer;
                statements.push(Statement::Close);
            } else if self.tokens.next.kind != Kind::Directive && self.tokens.next.text != ";" {
                statements.push(self.labelled_or_instruction()?);
            } else if !self.annotation()? {
                self.declaration(&mut statements)?;
            }
        }
    }

    fn declaration(&mut self, statements: &mut Vec<Statement<'a>>) -> Result<(), Error> {
        let (linkage, space) = (self.tokens.linkage(), self.tokens.directive(StateSpace::named));
        let space = space.ok_or_else(|| self.tokens.expected("a declaration or an instruction"))?;
        for variable in self.tokens.variables(linkage, space)? {
            statements.push(if is_static(space) {
                self.unit.variables.push(Variable { is_scoped: linkage == Linkage::Internal, ..variable });
                Statement::Static(self.unit.variables.len() - 1)
            } else {
                Statement::Declare(Box::new(variable))
            });
        }
        Ok(())
    }

    fn labelled_or_instruction(&mut self) -> Result<Statement<'a>, Error> {
        let tokens = &mut self.tokens;
        let first = tokens.next;
        let guard = tokens.accept("@").then(|| tokens.expression()).transpose()?;
        let opcode = tokens.take(Kind::Name).ok_or_else(|| tokens.expected("an instruction"))?;
        if guard.is_none() && tokens.accept(":") {
            return tokens.labelled(opcode);
        }
        let modifiers = std::iter::from_fn(|| tokens.directive(Some)).collect();
        let mut operands = Vec::new();
        while tokens.next.text != ";" {
            if !operands.is_empty() && !tokens.accept(",") {
                return Err(tokens.expected("`,` or `;`"));
            }
            operands.push(if opcode == "call" { tokens.call_operand() } else { tokens.operand() }?);
        }
        let (text, line) = (tokens.since(first), first.line);
        tokens.advance();
        Ok(Statement::Instruction(Instruction {
            text,
            line,
            source: self.source,
            guard,
            opcode,
            modifiers,
            operands,
        }))
    }
}

impl<'a> Tokens<'a> {
    fn linkage(&mut self) -> Linkage {
        let linkage = self.directive(|name| match name {
            "extern" => Some(Linkage::External),
            "visible" => Some(Linkage::Visible),
            "weak" | "common" => Some(Linkage::Weak),
            _ => None,
        });
        linkage.unwrap_or_default()
    }

    fn labelled(&mut self, label: &'a str) -> Result<Statement<'a>, Error> {
        if self.accept(".callprototype") {
            let (_, signature) = self.signature()?;
            self.accept(".noreturn");
            self.expect(";").map(|()| Statement::Prototype(label, Box::new(signature)))
        } else if self.accept(".branchtargets") || self.accept(".calltargets") {
            Ok(Statement::Targets(label, self.list(";", Self::name)?))
        } else {
            Ok(Statement::Label(label))
        }
    }

    /// Parses up to three numbers with commas between them. A missing number is one.
    fn shape(&mut self) -> Result<[u32; 3], Error> {
        let mut shape = [1; 3];
        for along in &mut shape {
            *along = self.count()?.try_into().unwrap_or(u32::MAX);
            if !self.accept(",") {
                break;
            }
        }
        Ok(shape)
    }

    /// Skips the optional fields of a directive, which run from a comma to the end of its line.
    fn skip_commas(&mut self, line: u32) {
        if self.next.text == "," {
            while self.next.line == line && self.advance().kind != Kind::End {}
        }
    }

    /// Skips from `open` to the `close` that matches it.
    pub fn balanced(&mut self, open: &str, close: &str) -> Result<(), Error> {
        self.expect(open)?;
        let mut depth = 1;
        while depth > 0 {
            if self.next.kind == Kind::End {
                return self.expect(close);
            }
            let text = self.advance().text;
            depth += i64::from(text == open) - i64::from(text == close);
        }
        Ok(())
    }
}

fn product(shape: [u32; 3]) -> u32 {
    shape.into_iter().fold(1, u32::saturating_mul)
}

fn is_static(space: StateSpace) -> bool {
    matches!(space, StateSpace::Global | StateSpace::Constant | StateSpace::Shared)
}
