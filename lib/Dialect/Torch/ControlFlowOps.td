// Branches and loops, as TorchScript has them.

include "mlir/Interfaces/ControlFlowInterfaces.td"

class Torch_RegionOp<string mnemonic, list<string> methods>
    : Torch_Op<mnemonic, [RecursiveMemoryEffects,
                          DeclareOpInterfaceMethods<RegionBranchOpInterface,
                                                    methods # ["areTypesCompatible"]>]> {
  let results = (outs Variadic<AnyType>:$outputs);
}

def Torch_IfOp : Torch_RegionOp<"prim.If", ["getEntrySuccessorRegions"]> {
  let summary = "Runs one of two regions, and gives what that yields";
  let arguments = (ins Torch_Bool:$condition);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition `->` ` ` `(` (`)`) : (`` type($outputs)^ `)`)?
    $thenRegion `else` $elseRegion attr-dict
  }];
  let hasVerifier = 1;
}

def Torch_IfYieldOp
    : Torch_Op<"prim.If.yield", [Pure, ReturnLike, Terminator, HasParent<"IfOp">]> {
  let summary = "Ends a branch";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Torch_LoopOp : Torch_RegionOp<"prim.Loop", ["getEntrySuccessorOperands"]> {
  let summary = "Repeats a region while a condition holds, up to a number of times";
  let description = [{
    The region takes the number of the trip, from 0, and then the carried
    values. A `for` loop's conditions are true, and a `while` loop's limit is the
    greatest integer.
  }];
  let arguments = (ins Torch_Int:$maxTripCount, Torch_Bool:$initialCondition,
                       Variadic<AnyType>:$inits);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $maxTripCount `,` $initialCondition `,` `init` `(` $inits `)` $region attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Torch_LoopConditionOp
    : Torch_Op<"prim.Loop.condition",
               [Pure, Terminator, HasParent<"LoopOp">,
                DeclareOpInterfaceMethods<RegionBranchTerminatorOpInterface>]> {
  let summary = "Ends a trip of a loop, and says whether another may follow";
  let arguments = (ins Torch_Bool:$shouldContinue, Variadic<AnyType>:$values);
  let assemblyFormat = [{
    $shouldContinue `,` `iter` `(` ($values^ `:` type($values))? `)` attr-dict
  }];
}
