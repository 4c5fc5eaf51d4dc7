//! The one table of error numbers, which serves every interface. Numbers and severities are SQL Server's.

use super::Effect;

macro_rules! error_kinds {
    ($($name:ident = $number:literal, $severity:literal, $effect:ident;)*) => {
        /// A condition that has an error number. [`ErrorKind::with`] adds the message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i32)]
        pub enum ErrorKind {
            $($name = $number,)*
        }

        impl ErrorKind {
            /// Every kind, by rising number.
            pub const ALL: &[ErrorKind] = &[$(Self::$name,)*];

            pub const fn number(self) -> i32 {
                self as i32
            }

            pub const fn severity(self) -> u8 {
                match self {
                    $(Self::$name => $severity,)*
                }
            }

            pub const fn effect(self) -> Effect {
                match self {
                    $(Self::$name => Effect::$effect,)*
                }
            }
        }
    };
}

// Name = number, severity, what it ends outside TRY. Keep the rows sorted by number.
error_kinds! {
    Syntax = 102, 15, Scope;
    IdentifierTooLong = 103, 15, Scope;
    OrderByNotInUnion = 104, 16, Scope;
    UnclosedQuote = 105, 15, Scope;
    TooManyTables = 106, 15, Scope;
    UnknownPrefix = 107, 15, Scope;
    OrderByPositionOutOfRange = 108, 16, Scope;
    MoreColumnsThanValues = 109, 15, Scope;
    FewerColumnsThanValues = 110, 15, Scope;
    NotFirstInBatch = 111, 15, Scope;
    UnclosedComment = 113, 15, Scope;
    SubqueryHasManyColumns = 116, 16, Scope;
    TooManyNameParts = 117, 15, Scope;
    PositionalAfterNamedArgument = 119, 15, Scope;
    NameNotAllowedHere = 128, 15, Scope;
    NestedAggregate = 130, 16, Scope;
    TypeLengthTooLarge = 131, 15, Scope;
    LabelDeclaredTwice = 132, 15, Scope;
    UnknownLabel = 133, 15, Scope;
    VariableDeclaredTwice = 134, 15, Scope;
    BreakOutsideLoop = 135, 15, Scope;
    ContinueOutsideLoop = 136, 15, Scope;
    UndeclaredVariable = 137, 15, Scope;
    AssignmentMixedWithRetrieval = 141, 15, Scope;
    OrderByNotInDistinct = 145, 15, Scope;
    AggregateInWhere = 147, 15, Scope;
    BadWaitTime = 148, 15, Scope;
    UseInModule = 154, 15, Scope;
    UnknownOption = 155, 15, Scope;
    SyntaxAtKeyword = 156, 15, Scope;
    GroupByConstant = 164, 15, Scope;
    FloatLiteralOutOfRange = 168, 15, Scope;
    WrongArgumentCount = 174, 15, Scope;
    ReturnValueNotAllowed = 178, 15, Scope;
    OutputOfConstant = 179, 15, Scope;
    OutputInFunction = 181, 15, Scope;
    NumberOutOfRange = 187, 16, Scope;
    ArgumentCountOutOfRange = 189, 15, Scope;
    NestedTooDeeply = 191, 15, Scope;
    UnknownFunction = 195, 15, Scope;
    MissingArgument = 201, 16, Statement;
    UnionColumnCountMismatch = 205, 16, Scope;
    TypeClash = 206, 16, Scope;
    UnknownColumn = 207, 16, Scope;
    UnknownObject = 208, 16, Scope;
    AmbiguousColumn = 209, 16, Scope;
    InsertColumnCountMismatch = 213, 16, Scope;
    WrongParameterType = 214, 16, Statement;
    FunctionNeedsArguments = 216, 16, Scope;
    CallsNestedTooDeeply = 217, 16, Transaction;
    IntegerOverflow = 220, 16, Statement;
    NotAllowedInTransaction = 226, 16, Statement;
    PermissionDenied = 229, 14, Statement;
    FloatOverflow = 232, 16, Statement;
    MoneyConversionFailed = 235, 16, Transaction;
    CommonTableNamedTwice = 239, 16, Scope;
    RecursionTypeMismatch = 240, 16, Scope;
    DateConversionFailed = 241, 16, Transaction;
    DateOutOfRange = 242, 16, Statement;
    UnknownCastType = 243, 16, Scope;
    SmallIntegerConversionOverflow = 244, 16, Transaction;
    ConversionFailed = 245, 16, Transaction;
    RecursionWithoutAnchor = 246, 16, Scope;
    AnchorAfterRecursion = 247, 16, Scope;
    IntConversionOverflow = 248, 16, Transaction;
    RecursionWithoutUnionAll = 252, 16, Scope;
    RecursionReadTwice = 253, 16, Scope;
    ImplicitConversionNotAllowed = 257, 16, Scope;
    MethodOnOtherType = 258, 16, Scope;
    SystemViewIsReadOnly = 259, 16, Scope;
    WildcardWithoutTable = 263, 16, Scope;
    ColumnAssignedTwice = 264, 16, Scope;
    UnbalancedTransaction = 266, 16, Statement;
    UnknownDateStyle = 281, 16, Statement;
    BadDateParts = 289, 16, Statement;
    SmallDateTimeConversionFailed = 295, 16, Transaction;
    XmlNotComparable = 305, 16, Scope;
    MaxRecursionOutOfRange = 310, 15, Scope;
    TooFewArguments = 313, 16, Scope;
    UnknownTableHint = 321, 15, Scope;
    IncompatibleOperands = 402, 16, Scope;
    OrderByConstant = 408, 16, Scope;
    QueueIsReadOnly = 416, 16, Scope;
    SideEffectInFunction = 443, 16, Scope;
    SelectInFunction = 444, 16, Scope;
    CollateNeedsText = 447, 16, Scope;
    UnknownCollation = 448, 16, Scope;
    FunctionMustEndWithReturn = 455, 16, Scope;
    DistinctInRecursion = 460, 16, Scope;
    TopInRecursion = 461, 16, Scope;
    OuterJoinInRecursion = 462, 16, Scope;
    RecursionInSubquery = 465, 16, Scope;
    GroupingInRecursion = 467, 16, Scope;
    NodeColumnUsedDirectly = 493, 16, Scope;
    BadLikeEscape = 506, 16, Statement;
    SubqueryReturnedManyRows = 512, 16, Statement;
    NullNotAllowed = 515, 16, Statement;
    DateAddOverflow = 517, 16, Statement;
    ConversionNotAllowed = 529, 16, Scope;
    RecursionLimit = 530, 16, Transaction;
    DateDiffOverflow = 535, 16, Statement;
    BadSubstringLength = 536, 16, Statement;
    BadLength = 537, 16, Statement;
    IdentityInsertOff = 544, 16, Statement;
    ConstraintViolated = 547, 16, Statement;
    ExecInFunction = 557, 16, Statement;
    SaveWithoutTransaction = 628, 16, Batch;
    OutOfMemory = 701, 17, Statement;
    InputOutput = 823, 24, Transaction;
    DamagedData = 824, 24, Transaction;
    UnknownDatabase = 911, 16, Scope;
    DatabaseHasItsUser = 924, 14, Scope;
    BadTypeLength = 1001, 15, Scope;
    BadTypeScale = 1002, 15, Scope;
    NumberLiteralOutOfRange = 1007, 15, Scope;
    SourceNamedTwice = 1013, 16, Scope;
    BadTopValue = 1014, 15, Statement;
    BadDatePartArgument = 1023, 15, Scope;
    GotoIntoTryCatch = 1026, 15, Scope;
    BadPercentage = 1031, 15, Statement;
    OrderByInSubquery = 1033, 15, Scope;
    EmptyName = 1038, 15, Scope;
    RepeatedOption = 1039, 15, Scope;
    SelectListTooLong = 1056, 15, Scope;
    TopNotInteger = 1060, 15, Scope;
    TiesWithoutOrder = 1062, 15, Scope;
    ReturnNeedsValue = 1075, 15, Scope;
    UndeclaredTableVariable = 1087, 15, Scope;
    ObjectNotFound = 1088, 16, Statement;
    EventNotValidForQueue = 1098, 15, Scope;
    DiskFull = 1105, 17, Statement;
    Deadlock = 1205, 13, Transaction;
    LockTimeout = 1222, 16, Statement;
    TooManyColumns = 1702, 16, Statement;
    DatabaseExists = 1801, 16, Statement;
    IndexExists = 1913, 16, Statement;
    AlterOfOtherKind = 2010, 16, Statement;
    TriggerInOtherSchema = 2103, 15, Statement;
    TriggerInOtherDatabase = 2108, 15, Statement;
    TriggerOfOtherTable = 2110, 15, Statement;
    InsteadOfTriggerExists = 2111, 16, Statement;
    XQuerySyntax = 2209, 16, Scope;
    XQueryUnknownVariable = 2227, 16, Scope;
    XQueryUnknownPrefix = 2229, 16, Scope;
    XQueryTypeMismatch = 2234, 16, Scope;
    XQueryTooFewArguments = 2236, 16, Scope;
    XQueryTooManyArguments = 2238, 16, Scope;
    XQueryNeedsPredicate = 2371, 16, Scope;
    XQueryConstructedXml = 2373, 16, Scope;
    XQueryNeedsNodes = 2374, 16, Scope;
    XQueryNeedsSingleton = 2389, 16, Scope;
    XQueryUnknownFunction = 2395, 16, Scope;
    XQueryLoneAttribute = 2396, 16, Scope;
    DuplicateIndexKey = 2601, 14, Statement;
    DuplicateKey = 2627, 14, Statement;
    Truncation = 2628, 16, Statement;
    DuplicateColumnName = 2705, 16, Statement;
    ObjectExists = 2714, 16, Statement;
    UnknownType = 2715, 16, Scope;
    TypeTakesNoLength = 2716, 16, Scope;
    BadRaiseNumber = 2732, 16, Statement;
    TooManySubstitutions = 2747, 16, Statement;
    BadSubstitutionType = 2748, 16, Statement;
    PrecisionTooLarge = 2750, 16, Scope;
    ScaleExceedsPrecision = 2751, 16, Scope;
    SeverityNeedsLog = 2754, 16, Statement;
    BadState = 2756, 16, Statement;
    UnknownSchema = 2760, 16, Statement;
    SubstitutionTypeMismatch = 2786, 16, Statement;
    BadFormatSpecification = 2787, 16, Statement;
    NotAProcedure = 2809, 16, Statement;
    UnknownProcedure = 2812, 16, Statement;
    TransactionEndedInTrigger = 3609, 16, Transaction;
    DoomedInTrigger = 3616, 16, Transaction;
    InvalidFloatOperation = 3623, 16, Transaction;
    CannotDropMissing = 3701, 11, Statement;
    DatabaseInUse = 3702, 16, Statement;
    DropOfOtherKind = 3705, 16, Statement;
    SystemDatabase = 3708, 16, Statement;
    ObjectInUse = 3716, 16, Statement;
    ReferencedByObject = 3729, 16, Statement;
    CommitWithoutTransaction = 3902, 16, Statement;
    RollbackWithoutTransaction = 3903, 16, Statement;
    RollbackInInsertExec = 3915, 16, Transaction;
    CommitInInsertExec = 3916, 16, Transaction;
    DoomedTransaction = 3930, 16, Statement;
    DoomedSavepoint = 3931, 16, Statement;
    ClientGone = 3980, 16, Batch;
    DoomedAtEndOfBatch = 3998, 16, Transaction;
    MalformedRequest = 4002, 16, Batch;
    BrokenStream = 4014, 20, Transaction;
    CannotOpenDatabase = 4060, 11, Batch;
    UnboundIdentifier = 4104, 16, Scope;
    MisplacedWindow = 4108, 15, Scope;
    NestedWindow = 4109, 15, Scope;
    WindowNeedsOrder = 4112, 15, Scope;
    NotAWindowFunction = 4113, 15, Scope;
    BadTileCount = 4116, 15, Statement;
    UnknownUserFunction = 4121, 16, Scope;
    CoalesceOfOnlyNulls = 4127, 16, Scope;
    ConditionExpected = 4145, 15, Scope;
    BadOrdinalArgument = 4199, 16, Scope;
    ViewColumnNamedTwice = 4506, 16, Scope;
    ViewColumnNeedsName = 4511, 16, Scope;
    CannotTruncate = 4708, 16, Statement;
    CannotAlterDatabase = 5011, 14, Statement;
    OthersInDatabase = 5070, 16, Statement;
    WindowOrderByPosition = 5308, 16, Scope;
    WindowOrderByConstant = 5309, 16, Scope;
    XQueryEmpty = 6306, 16, Scope;
    XmlMisplacedAttribute = 6307, 16, Statement;
    XmlNestedTooDeeply = 6335, 16, Transaction;
    XmlDoesNotFit = 6354, 16, Statement;
    XmlNotInCodePage = 6355, 16, Statement;
    XmlHasDtd = 6359, 16, Transaction;
    UnknownSavepoint = 6401, 16, Statement;
    ForXmlNeedsTable = 6800, 16, Scope;
    ForXmlUnnamedColumn = 6809, 16, Scope;
    ForXmlRepeatedAttribute = 6810, 16, Scope;
    ForXmlNotAllowed = 6819, 16, Scope;
    ForXmlNeedsBase64 = 6829, 16, Scope;
    ForXmlIllegalCharacter = 6841, 16, Statement;
    ForXmlUndeclaredPrefix = 6846, 16, Scope;
    ForXmlEmptyStep = 6849, 16, Scope;
    ForXmlInvalidName = 6850, 16, Scope;
    ForXmlXmlInAttribute = 6851, 16, Scope;
    ForXmlLateAttribute = 6852, 16, Scope;
    ForXmlXmlAsText = 6853, 16, Scope;
    ForXmlBadTarget = 6854, 16, Scope;
    ForXmlEmptyRoot = 6861, 16, Scope;
    ForXmlAttributeWithoutRow = 6864, 16, Scope;
    ForXmlNameIsXmlns = 6867, 16, Scope;
    XmlPrefixDeclaredTwice = 6869, 16, Scope;
    XmlPrefixInvalid = 6870, 16, Scope;
    XmlPrefixReserved = 6871, 16, Scope;
    XmlPrefixOfXml = 6872, 16, Scope;
    ForXmlRedefinesXsi = 6873, 16, Scope;
    XmlNamespaceEmpty = 6874, 16, Scope;
    ValueTooLarge = 7119, 16, Statement;
    TooManyWireParameters = 8003, 16, Batch;
    UnknownWireType = 8009, 16, Batch;
    BadWireValue = 8023, 16, Batch;
    NumberConversionFailed = 8114, 16, Transaction;
    ArithmeticOverflow = 8115, 16, Statement;
    BadArgumentType = 8116, 16, Scope;
    BadOperandType = 8117, 16, Scope;
    NotInGroupBy = 8120, 16, Scope;
    CaseOfOnlyNulls = 8133, 16, Scope;
    DivideByZero = 8134, 16, Statement;
    ArgumentGivenTwice = 8143, 16, Statement;
    TooManyArguments = 8144, 16, Statement;
    UnknownParameter = 8145, 16, Statement;
    ResultTruncated = 8152, 16, Statement;
    ColumnNeedsName = 8155, 16, Scope;
    ColumnNamedTwice = 8156, 16, Scope;
    MoreColumnsThanNames = 8158, 16, Scope;
    FewerColumnsThanNames = 8159, 16, Scope;
    NotAnOutputParameter = 8162, 16, Statement;
    NestedInsertExec = 8164, 16, Statement;
    BadErrorCode = 8165, 16, Statement;
    GuidConversionFailed = 8169, 16, Transaction;
    GuidDoesNotFit = 8170, 16, Statement;
    XmlArgumentNotLiteral = 8172, 16, Scope;
    ParameterNotSupplied = 8178, 16, Statement;
    UnknownPreparedStatement = 8179, 16, Statement;
    TriggerTableMissing = 8197, 16, Statement;
    MessageTypeListedTwice = 8403, 16, Statement;
    ContractListedTwice = 8404, 16, Statement;
    NullLifetime = 8406, 16, Statement;
    TimerBeyondLifetime = 8410, 16, Statement;
    BadLifetime = 8411, 16, Statement;
    ActivationLeftTransactionOpen = 8415, 16, Transaction;
    NullHandle = 8418, 16, Statement;
    NullErrorCodeOrDescription = 8419, 16, Statement;
    NullGroup = 8420, 16, Statement;
    NullTargetService = 8421, 16, Statement;
    UnknownService = 8423, 16, Statement;
    UnknownContract = 8425, 16, Statement;
    UnknownHandle = 8426, 16, Statement;
    WrongStateForEnd = 8427, 16, Statement;
    UnknownMessageType = 8428, 16, Statement;
    WrongStateForSend = 8429, 16, Statement;
    MessageTypeNotInContract = 8431, 16, Statement;
    SentByTargetOnly = 8432, 16, Statement;
    NullBody = 8433, 16, Statement;
    SentByInitiatorOnly = 8434, 16, Statement;
    UnknownGroup = 8436, 16, Statement;
    WrongStateForMove = 8438, 16, Statement;
    MoveToOtherService = 8439, 16, Statement;
    ReceiveAssignsAndReturns = 8447, 16, Scope;
    ReceiveAssignsAndInserts = 8450, 16, Scope;
    WrongStateForTimer = 8458, 16, Statement;
    ContractHasNothingToInitiate = 8492, 16, Statement;
    AlterChangesNothing = 8493, 16, Statement;
    QueryTooComplex = 8623, 16, Statement;
    IncompatibleOrders = 8711, 16, Scope;
    NegativeLag = 8730, 16, Statement;
    SeparatorNotFixed = 8733, 16, Scope;
    OrdinalNotConstant = 8748, 16, Scope;
    TransactionTooLarge = 9002, 17, Transaction;
    XQueryNeedsNumber = 9308, 16, Scope;
    ForXmlBadComment = 9322, 16, Statement;
    XQueryXmlParameter = 9342, 16, Scope;
    XmlUnexpectedEnd = 9400, 16, Transaction;
    XmlUnknownEncoding = 9401, 16, Transaction;
    XmlEncodingMismatch = 9402, 16, Transaction;
    XmlWhitespaceExpected = 9410, 16, Transaction;
    XmlSemicolonExpected = 9411, 16, Transaction;
    XmlQuoteExpected = 9413, 16, Transaction;
    XmlEqualsExpected = 9414, 16, Transaction;
    XmlLessThanInAttribute = 9415, 16, Transaction;
    XmlIllegalCharacter = 9420, 16, Transaction;
    XmlSyntax = 9422, 16, Transaction;
    XmlBadComment = 9424, 16, Transaction;
    XmlEndTagMismatch = 9436, 16, Transaction;
    XmlDuplicateAttribute = 9437, 16, Transaction;
    XmlMisplacedDeclaration = 9438, 16, Transaction;
    XmlUnknownEntity = 9448, 16, Transaction;
    XmlStrayCdataEnd = 9454, 16, Transaction;
    XmlIllegalName = 9455, 16, Transaction;
    XmlUndeclaredPrefix = 9459, 16, Transaction;
    XmlValueType = 9500, 16, Scope;
    XQueryUnknownSqlVariable = 9501, 16, Scope;
    GroupOfOtherService = 9610, 16, Statement;
    ActivationNeedsUser = 9613, 16, Statement;
    ActivationNeedsProcedure = 9614, 16, Statement;
    QueueDisabled = 9617, 16, Statement;
    SendFromDisabledQueue = 9618, 16, Statement;
    ActivationIsNotProcedure = 9620, 16, Statement;
    ActivationHasParameters = 9653, 16, Statement;
    EmptyRouteOption = 9659, 16, Statement;
    RouteOptionTooLong = 9660, 16, Statement;
    MirrorNeedsServiceAndInstance = 9661, 16, Statement;
    InstanceNeedsService = 9662, 16, Statement;
    BuiltInObject = 9663, 16, Statement;
    ActivationExcludedByNotification = 9717, 16, Statement;
    NotificationExcludedByActivation = 9718, 16, Statement;
    ActivationIsTemporary = 9742, 16, Statement;
    MirrorNeedsNetworkAddress = 9743, 16, Statement;
    BadRouteAddress = 9744, 16, Statement;
    TransportRouteHasService = 9745, 16, Statement;
    BadRouteLifetime = 9746, 16, Statement;
    MirrorEqualsAddress = 9747, 16, Statement;
    BrokerGuidInUse = 9772, 16, Statement;
    DatePartNotSupportedByDiff = 9806, 16, Statement;
    StyleNotSupported = 9809, 16, Statement;
    DatePartNotSupported = 9810, 16, Statement;
    BadTimeZoneOffset = 9812, 16, Statement;
    OffsetOutOfRange = 9813, 16, Statement;
    BadWaitType = 9815, 16, Scope;
    TranslateLengthMismatch = 9828, 16, Statement;
    StringAggTooLong = 9829, 16, Statement;
    RethrowOutsideCatch = 10704, 15, Scope;
    RowLengthMismatch = 10709, 16, Scope;
    TopWithOffset = 10741, 15, Scope;
    BadOffset = 10742, 15, Statement;
    OffsetNotInteger = 10743, 15, Scope;
    BadFetchCount = 10744, 15, Statement;
    WindowNeedsOver = 10753, 15, Scope;
    MisplacedWithinGroup = 10757, 15, Scope;
    DistinctWithOver = 10759, 15, Scope;
    BadScaleArgument = 10760, 16, Scope;
    BadPassword = 15118, 16, Statement;
    BuiltInPrincipal = 15150, 16, Statement;
    NotFound = 15151, 16, Statement;
    MasterKeyExists = 15578, 16, Statement;
    MasterKeyNeeded = 15581, 16, Statement;
    CursorExists = 16915, 16, Statement;
    UnknownCursor = 16916, 16, Statement;
    CursorNotOpen = 16917, 16, Statement;
    UnsupportedTdsVersion = 17802, 20, Transaction;
    TooManyConnections = 17809, 20, Transaction;
    LoginTimedOut = 17830, 20, Transaction;
    MalformedLogin = 17832, 20, Transaction;
    EncryptionMismatch = 17835, 20, Transaction;
    UnknownMessage = 18054, 16, Statement;
    LoginFailed = 18456, 14, Batch;
    BadPriorityLevel = 33302, 16, Statement;
    PriorityExists = 33303, 16, Statement;
    BadThrowNumber = 35100, 16, Batch;
    Unsupported = 40517, 16, Scope;
    Raised = 50000, 16, Statement;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_sorted_and_used_once() {
        for pair in ErrorKind::ALL.windows(2) {
            assert!(pair[0].number() < pair[1].number(), "{:?} must come after {:?}", pair[0], pair[1]);
        }
    }
}
