package filter

import (
	"fmt"
	"math"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// JSON has one number type and CEL has three, so in plain CEL `data.price * 100` fails for the price 5.5. Here an integer
// that is combined with a double is converted to a double. Two integers still give an integer.
var arithmeticOperators = map[string]func(left, right ref.Val) ref.Val{
	operators.Add:      dispatchByTrait(traits.Adder.Add),
	operators.Subtract: dispatchByTrait(traits.Subtractor.Subtract),
	operators.Multiply: dispatchByTrait(traits.Multiplier.Multiply),
	operators.Divide:   dispatchByTrait(traits.Divider.Divide),
	operators.Modulo:   computeModulo,
}

// declareMixedArithmetic returns the overloads that the type checker needs. decorateArithmetic implements them.
func declareMixedArithmetic() []cel.EnvOption {
	declare := func(operator string, left, right *cel.Type) cel.EnvOption {
		return cel.Function(operator, cel.Overload(fmt.Sprint(left, operator, right), []*cel.Type{left, right}, cel.DoubleType))
	}
	options := []cel.EnvOption{declare(operators.Modulo, cel.DoubleType, cel.DoubleType)}
	for operator := range arithmeticOperators {
		for _, integerType := range []*cel.Type{cel.IntType, cel.UintType} {
			options = append(options, declare(operator, integerType, cel.DoubleType), declare(operator, cel.DoubleType, integerType))
		}
	}
	return options
}

func decorateArithmetic(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || arithmeticOperators[call.Function()] == nil {
		return node, nil
	}
	compute := arithmeticOperators[call.Function()]
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(operands ...ref.Val) ref.Val {
		return compute(promoteInteger(operands[0], operands[1]), promoteInteger(operands[1], operands[0]))
	}), nil
}

// promoteInteger returns operand as a double if it is an integer and other is a double.
func promoteInteger(operand, other ref.Val) ref.Val {
	if _, isDouble := other.(types.Double); isDouble {
		switch operand.(type) {
		case types.Int, types.Uint:
			return operand.ConvertToType(types.DoubleType)
		}
	}
	return operand
}

func dispatchByTrait[Trait any](method func(Trait, ref.Val) ref.Val) func(left, right ref.Val) ref.Val {
	return func(left, right ref.Val) ref.Val {
		if receiver, ok := left.(Trait); ok {
			return method(receiver, right)
		}
		return types.NoSuchOverloadErr()
	}
}

func computeModulo(left, right ref.Val) ref.Val {
	dividend, isLeftDouble := left.(types.Double)
	divisor, isRightDouble := right.(types.Double)
	if isLeftDouble && isRightDouble {
		return types.Double(math.Mod(float64(dividend), float64(divisor)))
	}
	return dispatchByTrait(traits.Modder.Modulo)(left, right)
}
