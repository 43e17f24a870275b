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
		a.info("There are none.")
	}
	return err
}

func (a *app) print(o op, response protoreflect.Message) error {
	fields := response.Descriptor().Fields()
	secret := fields.ByName(protoreflect.Name(o.secret))
	switch {
	case fields.Len() == 0:
		return nil
	case o.rows != "":
		rows := response.Get(fields.ByName(protoreflect.Name(o.rows))).List()
		return a.table(func(yield func(proto.Message, error) bool) {
			for i := range rows.Len() {
				if !yield(rows.Get(i).Message().Interface(), nil) {
					return
				}
			}
		}, o.columns)
	case a.out.JSON:
		return a.out.Object(response.Interface())
	case secret == nil || !response.Has(secret):
		return a.out.Object(unwrap(response))
	}
	text := markdown.OneLine(response.Get(secret).String())
	if a.out.Terminal {
		response.Clear(secret)
		if err := a.out.Object(unwrap(response)); err != nil {
			return err
		}
		text = "\nKeep this secret. It is shown only now:\n\n" + text + "\n"
	}
	_, err := fmt.Fprintln(a.out.Out, text)
	return err
}

// unwrap returns the inner message of a response that holds nothing else, which prints without a prefix.
func unwrap(response protoreflect.Message) proto.Message {
	var values []protoreflect.Value
	for _, value := range response.Range {
		values = append(values, value)
	}
	if len(values) == 1 {
		if inner, ok := values[0].Interface().(protoreflect.Message); ok {
			return inner.Interface()
		}
	}
	return response.Interface()
}
