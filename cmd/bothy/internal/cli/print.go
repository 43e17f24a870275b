package cli

import (
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/server/base/markdown"
)

func (a *app) table(items iter.Seq2[proto.Message, error], columns string) error {
	count, err := a.out.List(items, columns)
	if count == 0 && err == nil {
		a.tell("There are none.")
	}
	return err
}

func (a *app) print(o op, answer protoreflect.Message) error {
	fields := answer.Descriptor().Fields()
	secret := fields.ByName(protoreflect.Name(o.secret))
	switch {
	case fields.Len() == 0:
		return nil
	case o.rows != "":
		rows := answer.Get(fields.ByName(protoreflect.Name(o.rows))).List()
		return a.table(func(yield func(proto.Message, error) bool) {
			for i := range rows.Len() {
				if !yield(rows.Get(i).Message().Interface(), nil) {
					return
				}
			}
		}, o.columns)
	case a.out.JSON:
		return a.out.Object(answer.Interface())
	case secret == nil || !answer.Has(secret):
		return a.out.Object(unwrapped(answer))
	}
	text := markdown.OneLine(answer.Get(secret).String())
	if a.out.Terminal {
		answer.Clear(secret)
		if err := a.out.Object(unwrapped(answer)); err != nil {
			return err
		}
		text = "\nKeep this secret. It is shown only now:\n\n" + text + "\n"
	}
	_, err := fmt.Fprintln(a.out.Out, text)
	return err
}

// unwrapped returns the one message in an answer that holds nothing else, or else the answer.
func unwrapped(answer protoreflect.Message) proto.Message {
	var values []protoreflect.Value
	for _, value := range answer.Range {
		values = append(values, value)
	}
	if len(values) == 1 {
		if inner, ok := values[0].Interface().(protoreflect.Message); ok {
			return inner.Interface()
		}
	}
	return answer.Interface()
}
