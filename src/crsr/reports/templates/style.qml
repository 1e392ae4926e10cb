<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22.0" styleCategories="Symbology|MapTips">
  <renderer-v2 type="RuleRenderer">
    <rules key="legend">
      {% for condition, name, colour in rules %}
      <rule key="rule{{ loop.index0 }}" symbol="{{ loop.index0 }}" filter="{{ condition }}" label="{{ name }}"/>
      {% endfor %}
    </rules>
    <symbols>
      {% for condition, name, colour in rules %}
      {% set rgb = [colour[1:3], colour[3:5], colour[5:7]] | map("int", base=16) | join(",") %}
      <symbol name="{{ loop.index0 }}" type="{{ 'marker' if points else 'fill' }}" alpha="1">
        <layer class="{{ 'SimpleMarker' if points else 'SimpleFill' }}" enabled="1">
          <Option type="Map">
            <Option name="color" type="QString" value="{{ rgb }},{{ 255 if points else alpha }}"/>
            <Option name="outline_color" type="QString" value="{{ rgb }},200"/>
            <Option name="outline_width" type="QString" value="0.2"/>
          </Option>
        </layer>
      </symbol>
      {% endfor %}
    </symbols>
  </renderer-v2>
  {% if tip %}
  <previewExpression>{{ title }}</previewExpression>
  <mapTip enabled="1">[% {{ tip }} %]</mapTip>
  {% endif %}
</qgis>
