<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.tokenglass.Tokenglass</id>
  <name>Tokenglass</name>
  <summary>Chat offline and see how each token is made</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      Tokenglass is a chat with a language model that runs on your own computer. Every step from your text to its
      reply is on screen, with the model's true numbers: tokens, attention, layers and the odds of each next token.
    </p>
    <p>A small model is included, so it needs no network.</p>
  </description>
  <launchable type="desktop-id">tokenglass.desktop</launchable>
  <provides>
    <binary>tokenglass</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="@VERSION@" date="@DATE@"/>
  </releases>
</component>
