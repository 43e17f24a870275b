package config

import (
	"errors"
	"fmt"
	"os"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"
)

// Default returns the settings of a server that was given none. The two key references stay empty,
// so that a caller can change DataDir and then call [Config.Complete].
func Default() Config {
	var c Config
	for _, k := range c.keys() {
		if err := k.set(k.fallback); err != nil {
			panic(fmt.Sprintf("config: the default of %s %v", k.name, err))
		}
	}
	c.DataDir = readEnvironment(os.Environ()).dataDir()
	return c
}

// Load returns the defaults, overridden by the YAML file at path (unless path is empty), overridden
// by environ, which has the form of [os.Environ]. The result is complete and valid. An error has a
// line for each mistake, which names the key or variable and never its value.
func Load(path string, environ []string) (Config, error) {
	c, env := Default(), readEnvironment(environ)
	c.DataDir = ""
	keys := c.keys()

	layers := koanf.New(".")
	if path != "" {
		data, err := os.ReadFile(path)
		if err != nil {
			return Config{}, fmt.Errorf("read the configuration file: %w", err)
		}
		if err := layers.Load(rawbytes.Provider(data), fileParser{path, keys}); err != nil {
			return Config{}, err
		}
	}
	if err := layers.Load(confmap.Provider(env.values(keys), "."), nil); err != nil {
		return Config{}, err
	}

	var mistakes []error
	for _, k := range keys {
		var err error
		switch value := layers.Get(k.name).(type) {
		case string:
			err = k.set(value)
		case []string:
			err = k.setList(value)
		}
		if err == nil {
			continue
		}
		source := path
		if _, ok := env[k.variable()]; ok {
			source = k.variable()
		}
		mistakes = append(mistakes, fmt.Errorf("%s: %s %w", source, k.name, err))
	}
	mistakes = append(mistakes, env.strangers(keys, c.Auth.TokenPepperRef, c.Webhook.HMACMasterKeyRef)...)
	if err := errors.Join(mistakes...); err != nil {
		return Config{}, err
	}

	c.resolvePaths(env)
	c.Complete()
	if err := c.Validate(); err != nil {
		return Config{}, err
	}
	return c, nil
}
